from tests.backends.studies import IN_PLACE_HARNESS, example, needs, summaries, write
from tests.support import NO_FINALS, QUICK
from tuitune.testing import BackendContract


@needs("tvm")
class TestContract(BackendContract):
    rejection = "split: The product of factors is not larger than or equal to the extent"
    advice = "apache-tvm-ffi==0.1.14.post1"
    hang_timeout_s = 3

    def write_study(self, folder):
        kernel = """
            import tvm
            from tvm import te
            from tuitune import Skip

            def twice(params, workload):
                case = params["CASE"]
                if case == 5:
                    raise Skip("not for this shape")
                given = te.placeholder((256,), name="given")
                if case in (6, 7):
                    call = tvm.tirx.call_extern("int32", "abort" if case == 6 else "pause")
                    out = te.extern((256,), [given], lambda ins, outs: call, name="out", dtype="float32")
                    return [out, given]
                out = te.compute((256,), lambda i: given[i] * (3.0 if case == 3 else 2.0), name="out")
                schedule = tvm.s_tir.Schedule(te.create_prim_func([out, given]))
                (loop,) = schedule.get_loops(schedule.get_sblock("out"))
                factors = {1: [None, 4], 4: [3, 5], 8: [None, 64]}.get(case, [None, 1])
                outer, inner = schedule.split(loop, factors)
                schedule.vectorize(inner)
                if case == 8:
                    schedule.parallel(outer)
                return schedule.mod if case == 1 else schedule
        """
        write(folder, kernel_py=kernel, harness_py=IN_PLACE_HARNESS % "")
        return {"backend": "tvm", "harness": "harness.py", "tvm": {"source": "kernel.py", "function": "twice"}}


@needs("tvm")
def test_the_example_runs_unchanged_within_a_budget(project):
    example(project, "tvm", finals=True)
    project.run("--budget", 8)
    rows = project.candidates()
    assert [(row["status"], row["checked"]) for row in rows] == [("ok", True)] * 8
    assert len({row["time_s"] for row in rows}) > 1
    assert project.verdict()["kind"] in ("winner", "tie", "baseline")


@needs("tvm")
def test_the_add_sweep_skips_what_the_target_lacks_and_exports_as_hexagon(project):
    example(project, "tvm-add")
    project.run()
    assert project.statuses() == {"ok": 12, "skipped": 12}
    assert all(row["checked"] for row in project.candidates() if row["status"] == "ok")
    rows = project.tuitune("export", project.out, "--format", "hexagon").stdout.splitlines()[1:]
    assert sum("\tSUCCESS\t" in row for row in rows) == 12
    assert sum("\tSKIP\t" in row and "only a Hexagon target" in row for row in rows) == 12


@needs("tvm")
def test_bfloat16_goes_there_and_back_and_a_wrong_return_is_named(project):
    kernel = """
        from tvm import te
        def twice(params, workload):
            given = te.placeholder((256,), "bfloat16")
            return [te.compute((256,), lambda i: given[i] + given[i]), given] if params["RETURNS"] else None
    """
    harness = (IN_PLACE_HARNESS % "").replace("np.float32)", "np.float32).astype(ml_dtypes.bfloat16)")
    study = """
        backend = "tvm"
        harness = "harness.py"
        space = { RETURNS = [1, 0] }
        tvm = { source = "kernel.py", function = "twice" }
    """
    harness, study = "import ml_dtypes" + harness, study + QUICK + NO_FINALS
    write(project.folder, kernel_py=kernel, harness_py=harness, study_toml=study)
    project.run()
    assert project.statuses() == {"ok": 1, "compile_error": 1}
    assert "returned a NoneType" in summaries(project)[0]


@needs("tvm")
def test_aligned_views_are_passed_as_they_are_and_others_are_refused_by_name(project):
    kernel = """
        from tvm import te
        def twice(params, workload):
            given = te.placeholder((256,), "float32")
            return [te.compute((256,), lambda i: given[i] + given[i]), given]
    """
    harness = (IN_PLACE_HARNESS % "").replace("(256, np.float32)", "(600, np.float32)[:256]")
    study = """
        backend = "tvm"
        harness = "harness.py"
        space.X = [1]
        tvm = { source = "kernel.py", function = "twice" }
    """
    write(project.folder, kernel_py=kernel, harness_py=harness, study_toml=study + QUICK + NO_FINALS)
    project.run()
    for cut, said in (("[1:257]", "'given' is a view that is not aligned"), ("[:512:2]", "'given' has the strides")):
        project.write("harness.py", harness.replace("[:256]", cut))
        assert said in project.tuitune("resume", project.out, status=1).stderr
