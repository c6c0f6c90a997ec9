"""The calls that we add do not count against `benchmark.timeout_s`, and a later measurement is not cut short."""

from tests.measuring.studies import DOUBLING, study, summaries

ONE_SAMPLE = "warmup = 0\niterations = 1\ntimeout_s = 2"
# Each time that it is loaded, it takes the next line of seconds, one for each call.
SCRIPTED = """
import time
def load(params, workload, directory):
    script = directory.parent / f"script-{params['CASE']}"
    lines = (script.read_text() if script.exists() else SCRIPT).splitlines()
    script.write_text("\\n".join(lines[1:] or lines))
    seconds = list(map(float, lines[0].split()))
    def kernel(out, x):
        time.sleep(seconds.pop(0) if seconds else 0)
        out[:] = 2 * x
        return 0
    return kernel
"""


def scripted(project, *lines, **options):
    script = "\n".join(lines)
    study(project, f"SCRIPT = {script!r}\n{SCRIPTED}", DOUBLING, keys=ONE_SAMPLE, backend="python", **options)


def test_our_own_calls_do_not_count(project):
    scripted(project, "0.05 0 2.2", "0 2.2 2.2")
    project.run()
    assert summaries(project) == ["ok"]


def test_a_hang_in_one_still_ends(project):
    scripted(project, "0.05 0 1000")
    project.run(status=1)
    assert summaries(project) == ["Timed out after 2 s during the call after the timing"]


def test_a_finalist_that_passed_the_sweep_may_overrun_a_little(project):
    scripted(project, "0", "0", "2.2", "0", cases=2, select="[select]\nrounds = 2\n")
    project.run()
    assert summaries(project) == ["ok", "ok"]
    assert project.verdict()["kind"] != "unconfirmed"
