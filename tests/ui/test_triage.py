"""Mending one fault at a time, and keeping the thread meanwhile."""

import contextlib

import pytest

from tests.kernels import c_study, command_study, gate, reports
from tests.support import NO_FINALS
from tests.tables import sweep_events, write_run
from tests.ui.driving import dashboard
from tuitune.model import events
from tuitune.model.candidate import Failure, Status
from tuitune.trees import remove_tree
from tuitune.ui.app import Dashboard

FIRST, SECOND = "#error the first fault", "#error the second fault"


async def test_two_faults_are_mended_in_turn_and_one_key_measures_the_rest(project, monkeypatch):
    def delete_line(app, words):
        lines = (project.folder / "kernel.c").read_text().split("\n")
        deleted.append(lines.pop(int(words[1]) - 1))
        (project.folder / "kernel.c").write_text("\n".join(lines))

    deleted = []
    monkeypatch.setattr(Dashboard, "run_program", delete_line)
    monkeypatch.setenv("VISUAL", "vi")
    c_study(project, ["", FIRST, SECOND, ""])
    project.run()
    async with dashboard(project.out, size=(80, 24)) as viewer:
        await viewer.press("2", "e")
        await viewer.sees("! kernel.c changed", "U measures all 4")
        await viewer.press("r")
        await viewer.sees("finished", "1 fixed · 0 still failing · 0 newly failing", "U measures the other 3")
        await viewer.sees("incomplete", "compile_error, stale", "the second fault", "from before the edit")
        await viewer.press("3")
        await viewer.sees("left 3 stale candidates", "Before the edit, #")
        # The second fault has moved up a line since it was recorded.
        await viewer.press("2", "e")
        assert deleted == [FIRST, SECOND]
        project.edit("kernel.c", "#if CASE == 3\n", "#if CASE == 3\nout[0] = 9;")
        await viewer.press("r")
        await viewer.sees("finished", "No failure is left, but 3 stale candidates")
        assert [row["attempt"] for row in project.candidates()] == [1, 2, 2, 1]
        await viewer.press("U")
        await viewer.sees("Measuring the rest: 3 candidates", "2 fixed · 0 still failing · 1 newly failing", "finished")
        assert "stale" not in viewer.text
        project.study.write_text(f"# A comment changes no key.\n{project.study.read_text()}")
        project.edit("harness.py", "256", "256 ")
        await viewer.sees("! harness.py changed")
        project.edit("study.toml", "-O1", "-O2")
        await viewer.sees("! harness.py and study.toml changed")
    project.wait()


async def test_rows_under_way_and_the_newest_failure_stay_in_sight_of_a_cursor_that_stays(project):
    cases = f"case {{X}} in 20) echo error: old >&2; exit 1;; 21) echo error: new >&2; exit 1;; 22) {gate('go')};; esac"
    command_study(project, f"{cases}; {reports('time_s', '{X}')}", "X = { min = 1, max = 40 }", extra=NO_FINALS)
    project.run("--detach")
    async with dashboard(project.out, size=(80, 24)) as viewer:
        await viewer.sees("✓ ok")
        await viewer.until(lambda: viewer.app.selection.table.size == 40 and viewer.app.selection.rows[1] == 1)
        await viewer.press("j")
        await viewer.sees("under way", "21  ● benchmarking", "X=22", "20  ✗ run_error", "newest: error: new")
        assert viewer.app.selection.cursor == 1
        await viewer.press("X", "y")
        await viewer.sees("interrupted")
        assert "under way" not in viewer.text
    project.wait()


def made(path, queued=False):
    space = {"TILE": [8, 16, 32, 64], "UNROLL": [1, 2, 3, 4, 5, 6]}
    sweep = sweep_events(space, lambda TILE, UNROLL: "too large" if TILE > 32 else TILE + UNROLL, {"N": 128})
    return write_run(path, sweep + [events.Queued([0])] * queued).path


async def test_stepping_through_details_and_copying_a_report(tmp_path):
    async with dashboard(path := made(tmp_path / "a run", queued=True)) as viewer:
        await viewer.press("f", "enter", "[")
        await viewer.sees("#18 · attempt 1", "1 of 6", "This is the first row")
        await viewer.press("]", "]", "[", "y")
        await viewer.sees("#19 · attempt 1", "2 of 6")
        report = viewer.app.clipboard
        assert report.split("\n") == [
            "made · #19 · run_error",
            "Workload: N=128",
            "Parameters: TILE=64 UNROLL=2",
            "Cause: too large",
            f"Reproduce: tuitune repro '{path}' 19",
            *["", "before", "too large"],
        ]
        await viewer.press("Y")
        assert viewer.app.clipboard == "before\ntoo large"
        await viewer.press("escape", "y")
        assert viewer.app.clipboard == report
        await viewer.press("2", "y")
        await viewer.sees("Provisional rule: TILE > 32")
        assert 'As a constraint: "TILE <= 32"' in viewer.app.clipboard and "Cause: too large" in viewer.app.clipboard


async def test_the_filter_and_the_marks_are_there_on_return_but_not_for_another_run(tmp_path):
    @contextlib.asynccontextmanager
    async def sitting(*words):
        async with dashboard(tmp_path / "run") as viewer:
            await viewer.sees(*words)
            yield viewer

    made(tmp_path / "run")
    async with sitting() as viewer:
        await viewer.type("/UNROLL<6")
        await viewer.press("enter", "2", "enter")
        await viewer.sees("6 of 24")
        await viewer.press("escape")
        await viewer.sees("UNROLL<6", "5 candidates: #18")
        await viewer.press("1", "f", "space", "space")
    async with sitting("UNROLL<6 failed", "5 of 24", "2 marked", "as you left them") as viewer:
        assert viewer.app.selection.marks == {18, 19}
    remove_tree(tmp_path / "run")
    made(tmp_path / "run")
    async with sitting("24/24") as viewer:
        assert not viewer.app.selection.is_narrowed and not viewer.app.selection.marks


async def test_e_finds_the_use_of_a_missing_symbol_and_offers_the_sanitizers_for_a_stray_write(project, monkeypatch):
    opened = []
    monkeypatch.setattr(Dashboard, "run_program", lambda app, words: opened.append(words[1]))
    monkeypatch.setenv("VISUAL", "vi")
    prelude = (
        'namespace fast {\nfloat dot(float *);\n}\n// dot is elsewhere {\nextern "C" void twice(float *, float *);'
    )
    c_study(project, ["out[0] = fast::dot(x);", "out[256] = 1;"], prelude=prelude)
    project.edit("study.toml", "kernel.c", "kernel.cpp")
    source = (project.folder / "kernel.c").rename(project.folder / "kernel.cpp")
    project.run(status=1)
    async with dashboard(project.out) as viewer:
        await viewer.press("e")
        assert source.read_text().split("\n")[int(opened[0]) - 1] == "out[0] = fast::dot(x);"
        await viewer.press("j", "e")
        await viewer.sees("This failure names no line. z looks for one")


@pytest.mark.parametrize("system", ["make", "cmake"])
async def test_e_opens_the_failing_line_in_a_project_beside_its_study(project, monkeypatch, system):
    opened = []
    monkeypatch.setattr(Dashboard, "run_program", lambda app, words: opened.append(words))
    monkeypatch.setenv("VISUAL", "vi")
    project.tuitune("init", system, project.folder)
    source = (project.folder / "project").rename(project.root / "own") / "src/transpose.c"
    source.write_text(f"\n\n{FIRST}\n{source.read_text()}")
    project.run("--budget", 1, "--set", "command.project=../own", status=1)
    async with dashboard(project.out) as viewer:
        await viewer.press("e")
        await viewer.until(lambda: opened)
    assert opened == [["vi", "+3", str(source)]]


async def test_the_details_show_a_cause_that_is_far_down_its_trace(tmp_path):
    error = Failure(
        "compile", "k.c:9: error: no such tile", "warning: unused\n" * 70 + "k.c:9: error: no such tile\nhere"
    )
    write_run(tmp_path / "run", sweep_events({"X": [1]}, lambda X: {"status": Status.COMPILE_ERROR, "error": error}))
    async with dashboard(tmp_path / "run", size=(80, 24)) as viewer:
        await viewer.press("enter")
        await viewer.sees("attempt 1", "no such tile\n here")


async def test_the_median_of_repeats_puts_the_best_first(tmp_path):
    (tmp_path / "t.csv").write_text("tile,time_ms\n8,1.5\n8,9.5\n8,9.6\n16,4.5\n16,4.6\n16,4.7\n")
    async with dashboard(tmp_path / "t.csv") as viewer:
        await viewer.until(lambda: viewer.app.selection.table.params_of(viewer.app.selection.rows[0]) == {"tile": 16})
