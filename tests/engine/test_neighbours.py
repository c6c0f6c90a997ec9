"""Runs that share a host, move to another, or save its disk."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.kernels import c_study, command_study, gate, reports
from tests.support import Project, having, wait_until
from tuitune.model.candidate import LOG_NAMES


def test_compilers_pause_for_another_runs_timing(project, tmp_path):
    other = Project(tmp_path / "other")
    try:
        command_study(project, reports("time_s", 1), "X = [1]", compile=f"touch started; {gate('built')}")
        command_study(other, f"touch ../../timing; {gate('timed')}; {reports('time_s', 1)}", "X = [1]")
        compiling = project.start("run", project.study, "--out", project.out, "--compile-only")
        wait_until(lambda: list(project.out.glob("candidates/*/started")))
        timing = other.start("run", other.study, "--out", other.out)
        wait_until((other.out / "timing").exists)
        wait_until(lambda: having(project.processes(), status="stopped"))
        other.write("timed", "")
        assert timing.wait() == 0
        project.write("built", "")
        assert compiling.wait() == 0
    finally:
        other.close()


@pytest.mark.parametrize("backend", ["c", "command"])
def test_a_compile_only_run_resumes_where_there_is_no_compiler(project, tmp_path, backend):
    c_study(project, ["", "out[0] += 1;", "nonsense", "volatile int i = 0;"])
    if backend == "command":
        project.write("main.c", '#include <stdio.h>\nint main() { printf("{\\"time_s\\": %d}\\n", X); }\n')
        command_study(project, "{artifact}", compile="cc -DX={X} {study_dir}/main.c -o {artifact}", inputs=["main.c"])
    project.run("--compile-only")
    (programs := tmp_path / "bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not re.search(r"cc|clang|\+\+|^(as|ld|cpp)\b", program.name):
            (programs / program.name).symlink_to(program)
    project.env["PATH"] = str(programs)
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    assert "this machine cannot compile" in project.tuitune("resume", project.out).stderr
    assert project.statuses() == ({"ok": 2, "wrong": 1, "compile_error": 1} if backend == "c" else {"ok": 3})
    assert not any(row["stale"] for row in project.candidates())
    if backend == "c":
        project.edit("kernel.c", "2 * x[i]", "x[i] + x[i]")
        assert "compiler" in project.tuitune("resume", project.out, status=1).stderr
        assert "ok" not in project.statuses()


def test_only_the_leaders_binaries_are_kept_and_another_is_built_again(project):
    build = "echo 'echo \"{\\\"time_s\\\": '{X}'}\"' > {artifact}"
    extra = '[compile]\nkeep = "leaders"\n[select]\nfinalize = "cp {artifact} {study_dir}/../shipped"\n'
    command_study(project, "sh {artifact}", "X = { min = 1, max = 12 }", compile=build, extra=extra)
    project.run()

    def kept():
        folders = (project.out / "candidates").iterdir()
        return {
            int(each.name.partition("-")[0])
            for each in folders
            if {file.name for file in each.iterdir()} - set(LOG_NAMES)
        }

    assert kept() == {0, 1, 2, 3}
    project.edit("study.toml", "min = 1,", "min = 9,")
    project.tuitune("resume", project.out)
    assert kept() == {8, 9, 10, 11}
    assert "9" in (project.root / "shipped").read_text()
