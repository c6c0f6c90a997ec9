"""Profiles in the dashboard."""

from tests.kernels import c_study
from tests.support import NO_FINALS, QUICK
from tests.ui.driving import dashboard

CASES = ["", "for (volatile int i = 0; i < 9000; i++);"]


async def test_compare_explains_the_row_against_the_baseline(project):
    c_study(project, CASES, top="baseline = { CASE = 1 }")
    project.run()
    async with dashboard(project.out, size=(120, 50)) as viewer:
        await viewer.sees("code_bytes")
        await viewer.press("c")
        await viewer.sees("as fast as #0 (the baseline)", "CASE (0 against 1)", "hot loops", "#0: kernel.c:")
    project.wait()
    assert [row["attempt"] for row in project.candidates()] == [1, 1]


async def test_a_key_profiles_the_marked_rows_of_a_finished_run(project):
    c_study(project, CASES, extra=QUICK + NO_FINALS + "[profile]\nuse = []\n")
    project.run()
    async with dashboard(project.out, size=(120, 30)) as viewer:
        await viewer.press("space", "P")
        await viewer.sees("simulate", "Valgrind")
        await viewer.press("enter")
        await viewer.sees("code_bytes")
    project.wait()
    assert ["code_bytes" in row["metrics"] for row in project.candidates()] == [True, False]


async def test_insight_names_what_follows_the_time_and_not_what_restates_it(tmp_path):
    rows = [(tile, 1 + tile * 7 % 11) for tile in range(1, 12)]
    lines = [f"{tile},{ms},{1000 / ms:.4f},{ms * ms + tile % 2}.5" for tile, ms in rows]
    (path := tmp_path / "results.csv").write_text("\n".join(["tile,time_ms,gflops,cache_misses", *lines, ""]))
    async with dashboard(path, size=(160, 48)) as viewer:
        await viewer.press("4")
        await viewer.sees("time goes most closely with cache_misses (+1.00", "time (min) by cache_misses")
