"""`compare --race`, with real runs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.kernels import c_study, command_study, reports
from tests.test_manual import first_block

SPIN = "for (volatile int i = 0; i < {}; i++);"


def run(project, name):
    project.tuitune("run", project.study, "--out", name)


def race(project, old, new, status, percent=5):
    done = project.tuitune("compare", old, new, "--race", "--fail-over", percent, "--format", "json", status=status)
    return json.loads(done.stdout)


def snapshot_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_runs_own_binaries_race_with_no_study_and_no_compiler(project):
    for name, steps in (("old", 10_000), ("slow", 300_000)):
        c_study(project, [SPIN.format(steps)])
        run(project, name)
    shutil.rmtree(project.folder)
    project.env["CC"] = "no-such-compiler"
    before = snapshot_of(project.root)
    (best,) = race(project, "old", "slow", status=1)["bests"]
    assert best["rounds"] >= 5 and best["worse_by"] > 3
    assert snapshot_of(project.root / "old").items() <= before.items()
    next((project.root / "old").glob("candidates/*/kernel.so")).write_bytes(b"")
    assert "binary is gone" in race(project, "old", "slow", status=3)["gate"]["reasons"][0]
    project.tuitune("export", "slow", "--output", "slow.csv")
    assert "no binaries" in project.tuitune("compare", "slow.csv", "slow.csv", "--race", status=3).stdout


def test_each_run_races_with_its_own_files_or_not_at_all(project):
    def runs(prefix, script):
        command_study(project, f"sh {script}", "X = [1]", inputs=["bench.sh"])
        for name, time_s in (("old", 1), ("new", 2)):
            project.write("bench.sh", reports("time_s", time_s))
            run(project, prefix + name)

    runs("", "{study_dir}/bench.sh")
    assert race(project, "old", "new", status=1)["bests"][0]["worse_by"] == 1
    assert race(project, "new", "old", status=0)["bests"][0]["worse_by"] == -0.5
    runs("full-", f'"{project.folder}/bench.sh"')
    assert "not as it was" in race(project, "full-old", "full-new", status=3)["gate"]["reasons"][0]


def test_a_change_that_the_runs_do_not_hold_is_not_raced_away(project):
    project.write("bench.sh", reports("time_s", "$HIDDEN"))
    command_study(project, "sh {study_dir}/bench.sh", "X = [1]")
    for name in ("1", "2"):
        project.env["HIDDEN"] = name
        run(project, name)
    assert "would not bring back" in race(project, "1", "2", status=3)["gate"]["reasons"][0]


def test_the_manuals_recipe_for_ci(project):
    def commit(steps):
        c_study(project, [SPIN.format(steps)])
        shutil.copytree(project.folder, repository / "kernel", dirs_exist_ok=True)
        script = "git init -qb main; git add .; git -c user.name=a -c user.email=a@b commit -qm change"
        subprocess.run(script, shell=True, cwd=repository, check=True)

    repository = project.root / "repository"
    commit(10_000)
    subprocess.run("git update-ref refs/remotes/origin/main HEAD", shell=True, cwd=repository, check=True)
    commit(300_000)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    recipe = ["sh", "-ec", first_block("docs/comparing.md", "sh")]
    assert subprocess.run(recipe, cwd=repository, env=os.environ | project.env | {"PATH": path}).returncode == 1
    assert "**Regression:** the best is" in (repository / "report.md").read_text()
