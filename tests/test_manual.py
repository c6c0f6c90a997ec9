"""The manual's examples run."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import NO_FINALS, QUICK, REPOSITORY
from tuitune.cli.commands import cli
from tuitune.examples import copy_example
from tuitune.ui.config.keymap import load_keymap
from tuitune.ui.config.themes import load_themes

PAGES = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


def first_block(page, language):
    return blocks(page, language)[0]


@pytest.mark.parametrize("page", ["README.md", "docs/study.md"])
def test_the_example_study(project, page):
    copy_example("c", project.folder)
    project.write("study.toml", first_block(page, "toml"))
    assert "ok: " in project.tuitune("check", project.study).stdout


def test_the_tutorial(project):
    """It saves each file and runs each command, in the page's order."""
    page = (REPOSITORY / "docs/tutorial.md").read_text()
    env = os.environ | project.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = {}
    for name, language, text in re.findall(r"(?:Save this as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            done = subprocess.run(["sh", "-ec", text], cwd=project.folder, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed[text.split()[1]] = done.stdout
        else:
            project.write(name, text)
    assert re.search(r"run_error.* 24\b|\b24 .*run_error", printed["show"]), printed["show"]
    exported = project.export(project.folder / "tuning")
    assert [row["status"] for row in exported["candidates"]] == ["ok"] * 4
    best = exported["candidates"][exported["verdicts"][0]["best"]]
    assert f"#define TILE {best['params']['TILE']}\n" in (project.folder / "tuned.h").read_text()
    assert b"transpose" in (project.folder / "kernel.o").read_bytes()


def test_choosing_by_cost(project):
    project.write("study.toml", first_block("docs/verdicts.md", "toml"))
    project.run()
    assert (project.folder / "selected").read_text() == "4\n"


def test_the_api_example(project):
    copy_example("c", project.folder)
    script = first_block("docs/api.md", "python")
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=project.folder, capture_output=True, text=True, check=True
    )
    assert "'BLOCK_ROWS'" in printed.stdout


def test_the_makefile_builds_with_the_winner(project):
    copy_example("c", project.folder)
    project.edit("study.toml", "[c]", f"{QUICK}{NO_FINALS}[search]\nbudget = 2\nstrategy = 'grid'\n[c]")
    project.write("Makefile", first_block("docs/runs.md", "make"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["make"], cwd=project.folder, env=os.environ | project.env | {"PATH": path}, check=True)
    exported = project.export(project.folder / "tuning")
    for name, value in exported["candidates"][exported["verdicts"][0]["best"]]["params"].items():
        assert f"#define {name} {value}\n" in (project.folder / "tuned.h").read_text()
    assert b"transpose" in (project.folder / "kernel.o").read_bytes()


def test_the_back_end_example(project):
    """Its toolchain is made up, so the test writes one: a compiler that keeps the tile, and a runtime that adds it."""
    entry = next(block for block in blocks("docs/backends.md", "toml") if "entry-points" in block)
    ((group, named),) = tomllib.loads(entry)["project"]["entry-points"].items()
    project.write("my_package-1.dist-info/METADATA", "Name: my_package\nVersion: 1\n")
    project.write("my_package-1.dist-info/entry_points.txt", f"[{group}]\nmine = {named['mine']}\n")
    project.write("my_package/__init__.py", "")
    project.write("my_package/backend.py", first_block("docs/backends.md", "python"))
    project.write("minec", '#!/bin/sh\necho "${1#--tile=}" > "$4"\n').chmod(0o755)
    runtime = "import types\nload = lambda path: types.SimpleNamespace(run=int(path.read_text()).__add__)\n"
    project.write("mine_runtime.py", runtime)
    project.write("kernel.mine", "")
    project.write("harness.py", 'arguments = lambda workload, rng: {"x": 1}\nreference = lambda _: {"return": 9}\n')
    study = 'backend = "mine"\nharness = "harness.py"\n[space]\nTILE = [8, 16]\n[mine]\nsource = "kernel.mine"\n'
    project.write("study.toml", study + QUICK + NO_FINALS)
    project.env |= {"PYTHONPATH": str(project.folder), "PATH": f"{project.folder}{os.pathsep}{os.environ['PATH']}"}
    project.run()
    assert [row["status"] for row in project.candidates()] == ["ok", "wrong"]


def test_the_theme_and_the_keys(project):
    theme, keys = blocks("docs/dashboard.md", "toml")
    themes, problems = load_themes(project.write("themes/own.toml", theme).parent)
    assert ("own" in themes, problems) == (True, [])
    keymap, problems = load_keymap(project.write("keys.toml", keys))
    assert (keymap.action_for("f5", None), problems) == ("failed", [])


def test_every_command_in_the_manual_has_the_flags_that_it_is_given():
    lines = [
        (page.name, line)
        for page in PAGES
        for line in re.findall(r"(?:^\s*|`|&& )tuitune ([a-z]+ [^`\n]*)", page.read_text(), re.MULTILINE)
    ]
    flagged = [(page, line, flag) for page, line in lines for flag in re.findall(r"(?<![\w-])--[a-z-]+", line)]
    assert len(flagged) > 10
    for page, line, flag in flagged:
        known = [name for each in cli.commands[line.split()[0]].params for name in each.opts]
        assert flag in known, (page, line)


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
