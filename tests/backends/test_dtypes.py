from tests.backends.studies import needs, write
from tests.support import NO_FINALS, QUICK

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]


def check_tolerances(project, module, names):
    """A result that is one step of its type off passes, and one that is sixteen steps off does not."""
    harness = f"""
        import numpy as np, {module}
        def arguments(workload, rng):
            given = rng.uniform(1, 2, 512).astype(getattr({module}, workload["TYPE"]))
            return {{"out": np.zeros_like(given), "given": given}}
        def reference(arguments):
            return {{"out": arguments["given"].astype(np.float64) * 3}}
    """
    kernel = """
        def triple(out, given, STEPS):
            out[:] = given.astype(float) * 3
            out.view(f"u{out.itemsize}")[:] -= STEPS
    """
    study = f"""
        backend = "python"
        harness = "harness.py"
        workloads = [{", ".join(f'{{ TYPE = "{name}" }}' for name in names)}]
        space = {{ STEPS = [0, 1, 16] }}
        python = {{ source = "kernel.py", function = "triple" }}
    """
    write(project.folder, harness_py=harness, kernel_py=kernel, study_toml=study + QUICK + NO_FINALS)
    project.run()
    for row in project.candidates():
        assert row["status"] == ("wrong" if row["params"]["STEPS"] == 16 else "ok"), row
        assert row["status"] == "ok" or "512 values differ" in row["error"]["summary"]
    assert len(project.candidates()) == 3 * len(names)


def test_float16_has_a_tolerance_that_fits(project):
    check_tolerances(project, "numpy", ["float16"])


@needs("ml_dtypes")
def test_bfloat16_and_fp8_have_tolerances_that_fit(project):
    check_tolerances(project, "ml_dtypes", NARROW)
