import pytest

from tests.formats.result_files import (
    SHARK_ANALYSIS,
    candidates,
    failed_trial,
    metaschedule_record,
    outcomes,
    read,
    shark_log,
    write,
)
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import InputError
from tuitune.sources.opening import open_source, read_table


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_metaschedule_takes_reasons_from_logs_that_come_later(tmp_path):
    failures = [metaschedule_record(1, [size, 1], [10000000000]) for size in (2, 4, 8, 16)]
    records = metaschedule_record(0, [4, 2], [1.0, 2.0]) + "[0,[[[torn\n" + "".join(failures)
    write(tmp_path / "database_tuning_record.json", records.rstrip("\n"), age_s=0)
    source = open_source(tmp_path)
    rows = candidates(source.table)
    assert outcomes(rows) == [("ok", 1.5)] + [("run_error", None)] * 4
    assert rows[0].params == {"tile0": "4x2", "choice0": 16}
    assert rows[0].workload == {"task": 0, "tensors": "float32[8x4]"}
    assert "1 line" in source.table.facts.notices["damage"].text

    trace = "An exception occurred\nTraceback (most recent call last):\n  frame\nValueError: too many threads"
    log = failed_trial(7, 1, "building:", f"LocalBuilder: {trace}", [2, 1])
    log += failed_trial(7, 2, "running:", "LocalRunner: Timeout, killed after 30 seconds", [4, 1])
    log += failed_trial(7, 3, "building: LocalRunner: An exception occurred", "CUDA error", [8, 1])
    log = write(tmp_path / "logs/tvm.s_tir.meta_schedule.logging.task_07_main.log", log)
    source.refresh()
    rows = candidates(source.table)
    assert [row.status for row in rows] == ["ok", "compile_error", "timeout", "run_error", "run_error"]
    assert rows[1].error["summary"] == "ValueError: too many threads"
    assert "class Module" not in rows[1].error["trace"] and "CUDA error" in rows[3].error["trace"]
    assert (source.details(1).files, source.details(1).record) == ([log], failures[0].rstrip())


def test_shark_directory_through_both_phases(tmp_path):
    log = write(tmp_path / "autotune_mm.log", shark_log("DEBUG - Input Arguments:"), age_s=0)
    for candidate in range(7):
        spec = f"workgroup = [{candidate}, 64, 0], mma_kind = #iree_gpu.mma_layout<MFMA_F32> subgroup_size = 64"
        write(tmp_path / f"candidates/specs/{candidate}_spec.mlir", spec)
    source = open_source(tmp_path)

    def after(*messages):
        append(log, shark_log(*messages))
        source.refresh()
        return outcomes(candidates(source.table))

    assert after() == [("queued", None)] * 7
    assert source.table.params_of(2) == {
        "candidate": 2,
        "workgroup": "2x64x0",
        "mma_kind": "MFMA_F32",
        "subgroup_size": 64,
    }
    for candidate in (0, 1, 4, 5, 6):
        write(tmp_path / f"candidates/compiled/{candidate}.vmfb", b"\0")
    timeout = "WARNING - Command '['iree-compile', 't.mlir', '-o=t/compiled/3.vmfb']' timed out after 16 seconds."
    rows = after("DEBUG - compile()", "DEBUG - Compiling candidate 2 with spec: x", timeout)
    assert [status for status, _ in rows[:4]] == ["compiled", "compiled", "compiling", "timeout"]
    assert source.table.facts.state == "running"

    rows = after(
        "DEBUG - Successfully compiled [7] candidates. Success rate: 0.71",
        "WARNING - Hash value 'ab' collided at candidate [4, 1].",
        "DEBUG - benchmark()",
        "DEBUG - Benchmark time of candidate 0: 90.00 us",
        "DEBUG - Benchmark time of candidate 4: 50.00 ms",
        "INFO - Benchmark of candidate 5 timed out after 1.2 seconds.",
        "DEBUG - Benchmark time of candidate 0: 110.00 us",
        "INFO - Candidate 4 time: 50.00 us (50.0% of baseline)",
        "INFO - Top dispatch candidates: [4]",
    )
    failures = [("compile_error", None), ("timeout", None)]
    assert rows == [
        ("ok", 1e-4),
        ("ok", 5e-5),
        *failures,
        ("ok", 5e-5),
        ("timeout", None),
        ("run_error", None),
    ]
    assert source.table.candidate(1).duplicate_of == 4
    assert (verdicts(source.table)[0].best, verdicts(source.table)[0].speedup) == (4, pytest.approx(2))
    assert source.table.facts.state == "finished"
    assert [file.name for file in source.details(4).files] == ["4_spec.mlir", "4.vmfb"]

    assert after("DEBUG - compile()", "DEBUG - Compiling candidate 4 with spec: x")[7:] == [("compiling", None)]
    assert after("DEBUG - benchmark()", "DEBUG - Benchmark time of candidate 4: 9000.00 us") == [
        *rows,
        ("ok", 0.009),
    ]
    assert source.table.workloads == [{"phase": "dispatch"}, {"phase": "model"}]


def test_shark_analysis_alone_and_beside_its_log(tmp_path):
    rows = read(write(tmp_path / "mm_candidate_analysis.csv", SHARK_ANALYSIS))
    statuses = ["ok", "run_error", "compile_error", "skipped", "cancelled", "skipped"]
    assert [row.status for row in rows] == statuses
    assert (rows[0].time_s, rows[0].params, rows[0].workload) == (12.5e-6, {"tile_m": 16}, {"M": 64})
    write(tmp_path / "autotune_mm.log", shark_log("DEBUG - Input Arguments:", "DEBUG - compile()"))
    rows = read(tmp_path)
    assert [row.status for row in rows] == statuses[:5]
    assert rows[1].params == {"candidate": 2, "tile_m": 32}


def test_shark_analysis_refuses_a_row_that_is_no_candidate(tmp_path):
    with pytest.raises(InputError, match=r"'' in column 'to_compile'.*units"):
        read(write(tmp_path / "a.csv", SHARK_ANALYSIS.replace("\n", "\n,,M,m,,,,,,-,-\n", 1)))


def test_shark_2024_gives_no_time_because_it_has_no_unit(tmp_path):
    for name in (
        "0.mlir",
        "1.mlir",
        "compiled/0.vmfb",
        "compiled/1.vmfb",
        "compiled/3.vmfb",
        "failed/2.mlir",
    ):
        write(tmp_path / "candidates" / name, "")
    write(tmp_path / "candidates/1_config.mlir", "tile_sizes = [[64, 32]]")
    write(tmp_path / "candidates/configs.pkl", f"cos\nmkdir\n(V{tmp_path}/unpickled\ntR.")
    write(tmp_path / "autotune_mm.log", shark_log("DEBUG - Input Arguments:", "INFO - compile_candidates()"))
    write(
        tmp_path / "output.log",
        "===== All Dispatch Benchmark Results =====\n0\tMean Time: 0.9\n1\tMean Time: 0.4\n"
        "Candidate 3 not incompleted\n===== Top Candidates Results =====\n"
        "0.435\tt_1/candidates/1.mlir\tt_1/candidates/specs/1_spec.mlir\n\n"
        "===== Model Benchmark Results =====\n"
        "Benchmarking: unet_baseline.vmfb on device hip://0: 60\n\n"
        "Benchmarking: t_1/unet_candidate_1.vmfb on device hip://0: 57 (-5.000%)\n",
    )
    table = read_table(tmp_path)
    rows = candidates(table)
    assert [(row.status, row.metrics.get("mean_time")) for row in rows] == [
        ("ok", 0.9),
        ("ok", 0.435),
        ("compile_error", None),
        ("run_error", None),
        ("ok", 60),
        ("ok", 57),
    ]
    assert not any(row.time_s for row in rows) and "unit" in table.facts.notices
    assert [verdict.best for verdict in verdicts(table)] == [1, 5]
    assert rows[1].params["tile_sizes"] == "64x32"
    assert not (tmp_path / "unpickled").exists()


def shark_analysis(*results):
    """Candidates 1, 2 and so on, each with the result that is given for its row."""
    rows = [f"{n - 1},{n},64,{16 * n},{result}\n" for n, result in enumerate(results, 1)]
    return SHARK_ANALYSIS.splitlines(keepends=True)[0] + "".join(rows)


@pytest.mark.parametrize("analysis", ["in place", "a row out", "of another run", "not written"])
def test_shark_log_overrules_its_analysis_and_devices_are_levelled(tmp_path, analysis):
    results = ["True,True,True,a,True,90.0,", "True,False,False,,False,,", "True,True,True,b,True,100.0,"]
    if analysis == "a row out":
        results.insert(0, "True,True,False,,False,,")
    elif analysis == "of another run":
        results = ["True,True,True,a,True,1.0,"] * 3
    baselines = [f"DEBUG - Benchmark time of candidate 0: {time} us" for time in (100, 200)]
    messages = ["DEBUG - Input Arguments:", "DEBUG - devices: ['a', 'b']", "DEBUG - compile()"]
    messages += [f"DEBUG - Compiling candidate {n} with spec: x" for n in range(4)]
    messages += ["DEBUG - benchmark()", *baselines, "DEBUG - Benchmark time of candidate 1: 90.00 us"]
    messages += ["DEBUG - Benchmark time of candidate 3: 100.00 us", *baselines]
    path = write(
        tmp_path / "autotune_mm.log", shark_log(*messages, "INFO - Candidate 3 time: 100 us (50.0% of baseline)")
    )
    if analysis != "not written":
        path = write(tmp_path / "mm_candidate_analysis.csv", shark_analysis(*results))
    for table in (read_table(path), read_table(tmp_path)):
        assert outcomes(candidates(table)) == [("ok", 1e-4), ("ok", 9e-5), ("compile_error", None), ("ok", 1e-4)]
        (verdict,) = verdicts(table)
        assert (verdict.best, verdict.speedup, table.devices[3]) == (3, pytest.approx(2), "b")
        assert table.params_of(3).get("tile_m") == (None if analysis == "not written" else 48)
        assert bool(table.facts.warnings) == (analysis == "of another run")


def test_metaschedule_gives_the_cause_below_tvms_banner(tmp_path):
    banner = f"{'-' * 63}\nAn error occurred during the execution of TVM.\nFor more information, see\n{'-' * 63}\n\n"
    message = f"LocalRunner: Traceback (most recent call last):\n  frame\nTVMError: \n{banner}  Check failed: no binary"
    write(tmp_path / "database_tuning_record.json", metaschedule_record(0, [2, 1], [1e10]))
    write(tmp_path / "logs/a.task_0_main.log", failed_trial(0, 1, "running:", message, [2, 1]))
    assert read(tmp_path)[0].error["summary"] == "TVMError: Check failed: no binary"


def test_shark_analysis_alone_ranks_nothing_that_may_be_a_row_out_and_levels_its_devices(tmp_path):
    results = ["True,True,True,a,True,90.0,0.9", "True,True,True,b,True,100.0,0.5"]
    assert verdicts(read_table(write(tmp_path / "a.csv", shark_analysis(*results))))[0].best == 1
    table = read_table(write(tmp_path / "a.csv", shark_analysis("True,True,False,,False,,", *results)))
    assert verdicts(table)[0].best is None and "a row too low" in table.facts.about.unranked
