"""A fault of the machine's stops the run, and is no candidate's."""

import ctypes
import os
import resource
import shutil
import subprocess

import pytest

from tests.kernels import command_study, gate, reports
from tests.support import NO_FINALS, TUITUNE, wait_until

TIMED = reports("time_s", "{X}")
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
# A small file system that only this process and its children see.
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]


def assert_interrupted_and_resumes(project, rows):
    assert project.export()["run"]["state"] == "interrupted"
    assert set(project.statuses()) <= {"ok", "queued", "compiled"}
    project.tuitune("resume", project.out, "--study", project.study)
    assert project.statuses() == {"ok": rows}


@pytest.mark.parametrize("lane", ["compile", "benchmark"])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_run_whose_folder_is_moved_resumes_in_the_new_place(project, lane, is_replaced):
    waits = f"if [ {{X}} = 2 ]; then touch {{study_dir}}/waiting; {gate('go')}; fi; "
    build, benchmark = waits * (lane == "compile") + "echo {X} > {artifact}", waits * (lane == "benchmark")
    command_study(project, f"{benchmark}cat {{artifact}} && {TIMED}", compile=build, extra="[compile]\njobs = 1\n")
    runner = project.start("run", project.study, "--out", project.out)
    wait_until((project.folder / "waiting").exists)
    old, project.out = project.out, project.out.rename(project.root / "moved")
    if is_replaced:
        old.mkdir()
    project.write("go", "")
    assert "was moved" in runner.communicate()[1]
    assert runner.returncode == 1
    assert_interrupted_and_resumes(project, 3)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("seq 900 | (cd disk && xargs touch) || true", "disk"),
        ("head -c 5000000 /dev/zero > disk/filler || true", "disk"),
        ("seq 900 | (cd scratch && xargs touch) || true", "scratch"),
        ("mount --bind disk/run disk/run; mount -o remount,bind,ro disk/run", "Read-only"),
    ],
)
def test_a_disk_that_is_full_or_read_only_fails_no_candidate(project, fault, words):
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "mount -t tmpfs none /mnt"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    # It says nothing of the cause, and cleans up after itself.
    writes = 'head -c 50000 /dev/zero > "$TMPDIR/a$$" && cp "$TMPDIR/a$$" {artifact}'
    build = f"if [ {{X}} = 2 ]; then touch {{study_dir}}/waiting; {gate('go')}; fi; ({writes}) 2>/dev/null"
    command_study(
        project, TIMED, compile=f"{build} && echo {{X}} >> {{artifact}}", extra=f"[compile]\njobs = 1\n{NO_FINALS}"
    )
    script = f"""
        for folder in disk scratch; do mkdir $folder; mount -t tmpfs -o size=4m,nr_inodes=500 none $folder; done
        TMPDIR="$PWD/scratch" "$@" run study --out disk/run & runner=$!
        until [ -e study/waiting ]; do kill -0 $runner; sleep 0.02; done
        ({fault}) 2>/dev/null
        touch study/go
        wait $runner || echo status $?
        cp -r disk/run run
    """
    command, env = [*OWN_MOUNTS, script, "sh", *TUITUNE], os.environ | project.env
    ended = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, check=True)
    assert "status 1" in ended.stdout
    assert words in ended.stderr.partition("tuitune: ")[2]
    assert_interrupted_and_resumes(project, 3)


def test_a_folder_that_may_no_longer_be_written_fails_no_candidate(project):
    def be_bound_by_permissions():
        # Only root has it to drop.
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)

    build = f"if [ {{X}} = 2 ]; then touch {{study_dir}}/waiting; {gate('go')}; fi; echo {{X}} > {{artifact}}"
    command_study(project, TIMED, compile=build, extra=f"[compile]\njobs = 1\n{NO_FINALS}")
    runner = project.start("run", project.study, "--out", project.out, preexec_fn=be_bound_by_permissions)
    wait_until(lambda: (project.folder / "waiting").exists() and project.statuses()["ok"])
    subprocess.run(["chmod", "-R", "a-w", project.out], check=True)
    project.write("go", "")
    assert "Permission denied" in runner.communicate()[1]
    subprocess.run(["chmod", "-R", "u+w", project.out], check=True)
    assert_interrupted_and_resumes(project, 3)


def test_a_limit_on_file_size_is_the_machines_only_where_it_was_met(project):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    build = "[ {X} != 1 ] || { echo File too large >&2; exit 1; }; head -c 2000000 /dev/zero > {artifact} || exit 1"
    command_study(project, TIMED, "X = [1, 2]", build, f"[compile]\njobs = 1\n{NO_FINALS}")
    ended = project.tuitune("run", project.study, "--out", project.out, status=1, preexec_fn=limit_file_size)
    assert "ulimit -f" in ended.stderr
    assert project.statuses() == {"compile_error": 1, "queued": 1}
