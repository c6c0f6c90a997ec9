"""`tuitune rerun --rerun-command`, with real processes."""

import asyncio
import signal

import pytest

from tests.reruns.scripts import COMMAND, tuned_by_script
from tests.support import having, wait_until
from tuitune.store.device_lock import DeviceLock


def test_each_row_is_told_how_it_went(project, tmp_path):
    results, project.env["TMPDIR"] = tuned_by_script(project), str(tmp_path)
    process = project.start("rerun", results, "--rerun-command", f"printf '\\033[2J'; {COMMAND}")
    stdout, stderr = process.communicate()
    assert stdout.splitlines() == [
        "#1: ok, 125 µs",
        "#2: the command failed: RuntimeError: out of registers",
        "#3: no new result, the same as before: run_error: busy",
        "#4: run_error: still busy",
        "4 rows: 1 ok, 1 with a failed result, 1 with no new result, 1 whose command failed.",
    ]
    assert process.returncode == 1
    assert f"  measuring 16 in {tmp_path}\n" in stderr
    assert "\x1b" not in stderr
    assert sorted(path.name for path in project.folder.iterdir()) == ["results.csv", "tune.py"]
    late = project.tuitune(
        "rerun", results, "--filter", "tile=8", "--timeout", 0.1, "--rerun-command", "sleep 999", status=1
    )
    assert "timed out after 0.1 s" in late.stdout


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 130)])
async def test_it_waits_for_our_timings_and_leaves_no_orphan(project, number, status):
    lock = DeviceLock(["CUDA_VISIBLE_DEVICES=3"], "a timing of ours")
    async with lock.held(lambda holder: None):
        process = project.start("rerun", tuned_by_script(project), "--rerun-command", "setsid sleep 999 & sleep 999")
        told = await asyncio.to_thread(next, (line for line in process.stderr if line.startswith("Waiting")))
        assert "a timing of ours" in told
        assert not having(project.processes(), name="sleep")
    wait_until(lambda: len(having(project.processes(), name="sleep")) == 2)

    def end_it(holder):
        assert "re-run command" in holder.name
        holders.append(holder)
        if len(holders) == 1:
            process.send_signal(number)

    holders = []
    async with lock.held(end_it):
        assert holders
    lock.close()
    assert process.wait() == status
    wait_until(lambda: not project.processes())
