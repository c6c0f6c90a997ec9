"""The list of runs, after a week in which four things went wrong."""

import re
import shutil

from tests.kernels import c_study, command_study, gate, reports
from tests.support import wait_until
from tests.tables import make_older, sweep_events, write_run
from tests.ui.driving import Terminal, dashboard
from tuitune.store import recent_runs

DAY_S = 86400


def make_the_week(project):
    """Six real runs, and copies of the two sound ones for the quiet nights."""
    week = project.root / "week"

    def date(run, days_ago):
        make_older(run, days_ago * DAY_S + 4000)

    def run(name, days_ago, status=0):
        project.tuitune("run", project.study, "--out", week / name, status=status)
        date(week / name, days_ago)

    def copy(original, name, days_ago):
        date(shutil.copytree(week / original, week / name), days_ago)

    c_study(project, ["", "", "__builtin_trap();", ""], top='name = "gemm"')
    run("gemm-6", 6.1)
    project.env["CC"] = "no-such-cc"
    run("gemm-no-cc", 5.5, status=1)
    del project.env["CC"]
    project.edit("kernel.c", "#if CASE == 3\n", "#if CASE == 3 || CASE == 1\n*(volatile int *)0 = 1;")
    run("gemm-crash", 5.1)
    for night in range(8):
        copy("gemm-crash", f"gemm-then-{night}", 4.4 - night * 0.6)
    project.study = project.folder / "conv.toml"

    def conv(factor, wait="true"):
        command_study(project, f"{wait}\n" + reports("time_s", f"$(({{X}} * {factor}))e-5"), top='name = "conv"')
        shutil.copy(project.folder / "study.toml", project.study)

    original = (project.folder / "study.toml").read_text()
    conv(100)
    run("conv-6", 6.3)
    conv(142, f"[ {{X}} = 1 ] || {gate('open')}")
    runner = project.start("run", project.study, "--out", week / "conv-killed")
    wait_until(lambda: any(each["status"] == "ok" for each in project.candidates(week / "conv-killed")))
    runner.kill()
    runner.wait()
    date(week / "conv-killed", 5.8)
    project.write("open", "")
    run("conv-slow", 5.3)
    for night in range(8):
        copy("conv-slow", f"conv-then-{night}", 4.7 - night * 0.6)
    project.write("study.toml", original)
    return week


def listed(viewer):
    return re.findall(r"^[ ◆] (\w+-\S+) ", viewer.text.partition(" runs in ")[2], re.MULTILINE)


async def test_a_week_of_runs(project, monkeypatch):
    week = make_the_week(project)
    monkeypatch.setenv("TUITUNE_TEST_MARK", project.env["TUITUNE_TEST_MARK"])
    monkeypatch.chdir(project.root)
    troubles = {
        "gemm-crash": ("+2 failing", "SIGSEGV"),
        "conv-slow": ("42% slower", "1.00 ms → 1.42 ms"),
        "gemm-no-cc": ("error", "'no-such-cc' was not found"),
        "conv-killed": ("runner killed", "1/3"),
    }
    lines = project.tuitune("show", "week").stdout.splitlines()[1:]
    assert len(lines) == 22
    assert re.match(r"week/gemm-then-7 +5h +c +finished +4/4 +3 +within noise", lines[0])
    for line, (name, words) in zip(lines[16:20], troubles.items(), strict=True):
        assert all(word in line for word in (name, " 5d ", *words)), line

    async with dashboard(week.relative_to(project.root), size=(80, 24)) as viewer:
        await viewer.sees("22 runs", *(word for words in troubles.values() for word in words))
        assert listed(viewer)[:2] == ["gemm-then-7", "conv-then-7"]

        # Up from the list to the crash, to its new failures but not the old one, and back.
        await viewer.press(*"kkkkc")
        await viewer.sees("old: gemm-6", "new: gemm-crash", "Newly failing: 2")
        await viewer.press("enter")
        await viewer.sees("2 of 4")
        assert viewer.app.selection.rows.tolist() == [1, 3]
        await viewer.press("escape")
        await viewer.sees("Newly failing: 2")

        await viewer.press("escape", "f")
        await viewer.type("/backend:command age>5d")
        await viewer.press("enter", "s", "s", "s")
        await viewer.until(lambda: listed(viewer) == ["conv-killed", "conv-slow"])
        await viewer.press("space")
        await viewer.sees("1 marked")
        before = viewer.text
        await viewer.press("enter")
        await viewer.sees("1 table")
        assert viewer.app.selection.source.path.name == "conv-slow"
        await viewer.press("0")
        await viewer.until(lambda: viewer.text == before)

        # Once it is resumed, the marked run is the first with the slowdown.
        await viewer.press("U")
        await viewer.until(lambda: re.search("conv-killed .* 42% slower", viewer.text))
        assert listed(viewer) == ["conv-killed"]

        project.edit("kernel.c", "*(volatile int *)0 = 1;", "")
        await viewer.press("escape")
        await viewer.type("/sigsegv age<1d")
        await viewer.press("enter", "R")
        await viewer.sees("Re-run 6 failed candidates of 2 runs? [y/n]")
        await viewer.press("y")
        await viewer.until(lambda: len(re.findall(r"gemm-then-[67] .* c +1 ", viewer.text)) == 2)


def test_with_no_runs_in_the_folder_the_recent_ones_are_listed(project):
    for name in ("kept", "deleted"):
        recent_runs.remember(write_run(project.root / "far" / name, sweep_events({"A": [1]}, lambda A: 1.0)).path)
    shutil.rmtree(project.root / "far/deleted")
    with Terminal(cwd=project.folder) as terminal:
        terminal.sees("1 recent run", "kept")
        terminal.send("\r")
        terminal.sees("1 table")
        terminal.send("\x1b")
        terminal.sees("1 recent run")
        assert "tuitune-runs" not in terminal.text
    assert str(project.root / "far/kept") in project.tuitune("show").stdout
    write_run(project.root / "tuitune-runs/near", sweep_events({"A": [1]}, lambda A: 1.0))
    assert "kept" not in project.tuitune("show").stdout
