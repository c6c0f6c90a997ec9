"""Pausing and ending all that a job has started."""

import asyncio
import contextlib
import signal

import psutil
import pytest

from tests.kernels import command_study, gate, reports
from tests.support import NO_FINALS, having, wait_until
from tuitune.engine.inputs.revision import recipe_for
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers import process
from tuitune.workers.child.messages import Done, Ready
from tuitune.workers.jobs import Job, Task
from tuitune.workers.replies import TimedOut
from tuitune.workers.session import order_for, package_of, setup_for

TIMED = reports("time_s", "{X}")
PAUSING = '[compile]\njobs = 2\n[benchmark]\nisolation = "pause"\n' + NO_FINALS
# It waits without forking, since a shell that has just forked waits for its stopped child and is not stopped itself.
WAITER = 'cd "$1"; echo $$ > pid.part; mv pid.part pid; while [ ! -e go ]; do :; done'
ONLY_ONCE = f'[ -e "$1/pid" ] || {{ {WAITER}; }}'


def waiter_of(project):
    wait_until((project.folder / "pid").exists)
    return psutil.Process(int((project.folder / "pid").read_text()))


def has_ended(each):
    return not each.is_running() or having([each], status=psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("start", ["{}", "timeout 900 {}", "setsid -w timeout 900 {}", "(setsid {} &)"])
def test_a_build_is_paused_while_a_core_times_in_whichever_process_group(project, start):
    project.write("wait.sh", WAITER)
    second = start.replace("{}", "sh {study_dir}/wait.sh {study_dir}")
    build = f"if [ {{X}} = 2 ]; then {second}; {gate('go')}; else {gate('pid')}; fi"
    command_study(project, f"touch {{study_dir}}/timing; {gate('go')}; {TIMED}", "X = [1, 2]", build, PAUSING)
    project.run("--detach")
    compiler = waiter_of(project)
    wait_until((project.folder / "timing").exists)
    wait_until(lambda: compiler.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP))
    project.write("go", "")
    project.wait()
    assert project.statuses() == {"ok": 2}


def test_a_build_whose_own_timer_ran_out_in_a_pause_is_built_again(project):
    project.write("wait.sh", ONLY_ONCE)
    build = f"if [ {{X}} = 2 ]; then timeout 900 sh {{study_dir}}/wait.sh {{study_dir}}; else {gate('pid')}; fi"
    command_study(project, f"touch {{study_dir}}/timing; {gate('timed')}; {TIMED}", "X = [1, 2]", build, PAUSING)
    project.run("--detach")
    compiler = waiter_of(project)
    wait_until((project.folder / "timing").exists)
    compiler.parent().send_signal(signal.SIGALRM)
    project.write("timed", "")
    project.wait()
    assert project.statuses() == {"ok": 2}


class MovedClock:
    now_s = 0.0

    def __call__(self):
        return self.now_s

    async def let_pass(self, seconds):
        """A second at a time, with a tick of the supervisor's in each, since one loop runs timers in their order."""
        for _ in range(seconds):
            self.now_s += 1
            for _ in range(3):
                await asyncio.sleep(0.006)


@pytest.mark.parametrize(("running_s", "answer"), [(2, Done), (3, TimedOut)])
def test_paused_time_is_not_the_jobs_time(project, monkeypatch, running_s, answer):
    monkeypatch.setattr(process, "TICK_S", 0.001)
    command_study(project, TIMED)
    recipe = recipe_for(Plan(load_study(project.study)), {})
    command = "touch began; until [ -e go ]; do sleep 0.02; done"
    job = Job(task=Task.SHELL, recipe=recipe, id=0, params={}, workload={}, folder="", timeout_s=3, command=command)

    async def supervise():
        worker = process.Worker(None, project.env, package_of(recipe), clock := MovedClock())
        try:
            assert isinstance((await worker.request(setup_for(recipe, "compile", "", []), timeout_s=1)).answer, Ready)
            request = asyncio.create_task(worker.request(order_for(job, project.folder, None), timeout_s=3))
            await asyncio.to_thread(wait_until, (project.folder / "began").exists)
            worker.pause()
            await clock.let_pass(10)
            worker.resume()
            await clock.let_pass(running_s)
            if answer is Done:
                project.write("go", "")
            return (await request).answer
        finally:
            await worker.stop()

    assert isinstance(asyncio.run(supervise()), answer)


@pytest.mark.parametrize("lane", ["compile", "benchmark"])
@pytest.mark.parametrize(
    ("start", "keepers"), [("env -i setsid -w", [0]), ("env -i setsid -w", [1]), ("timeout 900", [0, 1])]
)
def test_a_killed_keeper_leaves_no_orphan_and_fails_no_candidate(project, lane, start, keepers):
    project.write("wait.sh", f"trap '' TERM HUP; {ONLY_ONCE}")
    waits = f"{start} sh {{study_dir}}/wait.sh {{study_dir}}"
    command_study(project, *((f"{waits}; {TIMED}", "X = [1]") if lane == "benchmark" else (TIMED, "X = [1]", waits)))
    runner = project.start("run", project.study, "--out", project.out)
    waiter = waiter_of(project)
    try:
        above = waiter.parents()
        below_runner = above[: [each.pid for each in above].index(runner.pid)][::-1]
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for place in keepers:
                act(below_runner[place])
        assert runner.wait() == 0
        wait_until(lambda: has_ended(waiter))
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            waiter.kill()
    assert project.statuses() == {"ok": 1}
