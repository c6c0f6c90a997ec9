import os
import shutil
from pathlib import Path

import pytest

from tests.kernels import c_study, command_study, reports
from tests.support import NO_FINALS, QUICK


class Counting:
    """A C study whose compiler notes each compile."""

    def __init__(self, project):
        self.project = project
        project.write("cc", '#!/bin/sh\ncase "$*" in *-shared*) echo >> compiles;; esac\nexec cc "$@"\n').chmod(0o755)
        project.write("inc/outer.h", '#include "inner.h"\n#include <tuning.h>\n')
        project.write("inc/inner.h", "#define INNER 1\n")
        project.write("inc/tuning.h", "\n")
        (project.folder / "first").mkdir()
        c_study(project, ["", "#error no"], 'compiler = "./cc"\n' + QUICK + NO_FINALS, "#include <outer.h>")
        project.edit("study.toml", '"-O1"', '"-O1", "-Ifirst", "-I", "inc"')
        self.runs = 0

    def compiles(self):
        """In a new run."""
        count = self.project.write("compiles", "")
        self.runs += 1
        self.project.out = self.project.root / f"run{self.runs}"
        self.project.run()
        assert self.project.statuses()["ok"]
        return len(count.read_text())


def entries():
    return sorted(Path(os.environ["XDG_CACHE_HOME"]).glob("tuitune/builds/??/*/*"))


def test_each_part_of_the_key_compiles_again_and_nothing_else_does(project):
    study = Counting(project)
    assert study.compiles() == 2
    project.edit("harness.py", "import numpy", "# a comment\nimport numpy")
    project.write("unrelated.h", "")
    assert study.compiles() == 0
    assert all(row["cached"] for row in project.candidates())
    assert "#error no" in project.by("CASE")[1]["error"]["trace"]
    changes = [
        lambda: project.edit("kernel.c", "which", "whose"),
        lambda: project.edit("inc/inner.h", "1", "2"),
        lambda: project.write("first/tuning.h", "\n"),
        lambda: project.edit("study.toml", "-O1", "-O2"),
        lambda: project.edit("study.toml", "[space]", "workloads = [{ N = 1 }]\n[space]"),
        lambda: project.edit("cc", "exec", "# upgraded\nexec"),
        lambda: project.edit("study.toml", "[select]", '[compile]\nenv = { CPATH = "first" }\n[select]'),
    ]
    for number, change in enumerate(changes):
        change()
        assert study.compiles() == 2, number


def test_what_native_means_is_in_the_key(project):
    study = Counting(project)
    project.edit("cc", 'exec cc "$@"', 'exec cc "$@" $(cat cpu)')
    for cpu, compiles in (("-DONE_CPU", 2), ("-DANOTHER_CPU", 2), ("-DONE_CPU", 0)):
        project.write("cpu", cpu)
        assert study.compiles() == compiles


@pytest.mark.parametrize("damaged", ["manifest.json", "kernel.so"])
def test_a_damaged_entry_is_built_again(project, damaged):
    study = Counting(project)
    study.compiles()
    (entry,) = [entry for entry in entries() if (entry / "files/kernel.so").exists()]
    path = next(entry.rglob(damaged))
    path.write_bytes(path.read_bytes()[:-20])
    assert (study.compiles(), study.compiles()) == (1, 0)


def test_compile_only_fills_the_cache_and_resume_measures(project):
    study = Counting(project)
    project.run("--compile-only")
    assert project.statuses() == {"compiled": 1, "compile_error": 1}
    assert "2 builds" in project.tuitune("cache").stdout
    project.tuitune("resume", project.out)
    assert project.statuses() == {"ok": 1, "compile_error": 1}
    assert (project.folder / "compiles").read_text() == "\n\n"
    project.tuitune("cache", "--clear")
    assert study.compiles() == 2


def test_timeouts_and_kills_are_not_kept_and_nothing_is_without_inputs(project):
    build = "case {X} in 1) sleep 1000;; 2) kill -9 $$;; esac; echo {X} > {artifact}"
    project.write("source", "")
    for inputs, kept in (([], 0), (["source"], 1)):
        command_study(
            project, reports("time_s", 1), compile=build, extra="[compile]\ntimeout_s = 1\n" + NO_FINALS, inputs=inputs
        )
        shutil.rmtree(project.out, ignore_errors=True)
        project.run()
        assert (project.statuses(), len(entries())) == ({"timeout": 1, "compile_error": 1, "ok": 1}, kept)


def test_several_runs_share_a_cache_that_keeps_to_its_limit(project):
    project.env["TUITUNE_CACHE_MB"] = "1"
    project.write("source", "")
    build = "yes {X} | head -c 100000 > {artifact}"
    measure = 'test "$(sort -u {artifact} | tail -1)" = {X} && ' + reports("time_s", 1)
    command_study(project, measure, "X = { min = 100, max = 129 }", build, inputs=["source"])
    outs = [project.root / name for name in "abc"]
    runners = [project.start("run", project.study, "--out", out) for out in outs]
    assert [runner.wait() for runner in runners] == [0, 0, 0]
    assert {row["status"] for out in outs for row in project.candidates(out)} == {"ok"}
    assert 0 < len(entries()) <= 12


@pytest.mark.parametrize(
    ("build", "measure"),
    [
        ("mkdir b; touch b/f; ln -s b link; echo {X} > {artifact}", "cat link/f"),
        ("printf %s {study_dir} > {artifact}", 'cat "$(cat {artifact})/source"'),
    ],
)
def test_a_build_that_would_not_work_elsewhere_is_not_reused_there(project, build, measure):
    project.write("source", "")
    command_study(project, f"{measure} && {reports('time_s', 1)}", "X = [1]", build, inputs=["source"])
    project.run()
    project.tuitune("run", project.folder.rename(project.root / "moved"), "--out", "again")


def test_a_cache_that_cannot_be_written_is_a_warning(project):
    c_study(project, [""])
    project.env["XDG_CACHE_HOME"] = str(project.write("a file", ""))
    assert "Builds are not cached" in project.run().stderr
    assert project.statuses() == {"ok": 1}
