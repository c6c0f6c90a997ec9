"""Several runs, one after the other, on one scheduler with a compile host and a benchmark host."""

import json
import re
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.cluster.hosts import CORE, SLEEPER, Cluster, facts_of, finish, notice, run_folders
from tests.engine.real_slots import python_study
from tests.kernels import DOUBLING_HARNESS
from tests.measuring.test_checks import SUMS, UNCHECKED
from tests.support import NO_FINALS, QUICK, having, wait_until
from tuitune.engine import launch
from tuitune.engine.cluster.messages import CHUNK_BYTES
from tuitune.examples import copy_example
from tuitune.model import commands
from tuitune.store.run_directory import RunDirectory


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("cluster"))
    made.scheduler()
    made.builder = made.worker("--name", "builder", "--compile-jobs", 2)
    made.timer = made.worker("--name", "timer", "--compile-jobs", 0, "--device", CORE)
    try:
        made.joined(made.builder, made.timer)
        yield made
    finally:
        made.close()


def sleeps(cluster):
    return having(cluster.job_processes(), name="sleep")


def received_bytes(worker):
    """Over all of its connections, as the kernel counts them."""
    listed = subprocess.run(["ss", "-tinpOH"], capture_output=True, text=True, check=True).stdout
    own = [line for line in listed.splitlines() if f"pid={worker.pid}," in line]
    return sum(map(int, re.findall(r"bytes_received:(\d+)", " ".join(own))))


def start(cluster, project):
    return project.start("run", project.study, "--out", project.out, "--cluster", cluster.address)


def test_a_worker_listens_on_one_port_of_the_interface_to_its_scheduler(cluster):
    connections = psutil.Process(cluster.timer.pid).net_connections()
    (listening,) = [each.laddr for each in connections if each.status == psutil.CONN_LISTEN]
    assert listening.ip == "127.0.0.1"
    assert f"Listening on tcp://127.0.0.1:{listening.port}" in cluster.timer.said()


def test_files_above_absolute_computed_and_imported_all_travel(cluster, project):
    project.write("../common/above.h", "#define ABOVE 1\n")
    project.write("../elsewhere/far.h", "#define FAR 10\n")
    project.write("computed.h", "#define COMPUTED 100\n")
    project.write("unrelated.txt", "stays at home")
    project.write("expected/__init__.py", "from .total import TOTAL\n")
    project.write("expected/total.py", "from beside import TOTAL\n")
    project.write("beside.py", "TOTAL = 1111\n")
    project.write("system/quiet.h", "#define QUIET 1000\n")
    project.write(
        "harness.py",
        """
        import pathlib
        import numpy as np
        from expected import TOTAL

        def arguments(workload, rng):
            assert not (pathlib.Path(__file__).parent / "unrelated.txt").exists()
            return {"out": np.zeros(1, np.int32)}

        def check(arguments, outputs):
            assert outputs["out"][0] == TOTAL, "not the total"
        """,
    )
    project.write(
        "kernel.c",
        """
        #include "../common/above.h"
        #include <far.h>
        #include <quiet.h>
        #define NAME "computed.h"
        #include NAME
        void kernel(int *out) { *out = ABOVE + FAR + COMPUTED + QUIET + N; }
        """,
    )
    flags = json.dumps([f"-I{project.root}/elsewhere", "-isystem", "system"], ensure_ascii=False)
    c = f'[c]\nsource = "kernel.c"\nfunction = "kernel"\nflags = {flags}\n'
    project.write("study.toml", f'backend = "c"\nharness = "harness.py"\n[space]\nN = [0, 1]\n{c}{QUICK}{NO_FINALS}')
    project.run("--cluster", cluster.address)

    rows = project.by("N")
    assert [rows[0]["status"], rows[1]["status"]] == ["ok", "wrong"]
    assert f'File "{project.folder}/harness.py"' in rows[1]["error"]["trace"]
    assert "computed.h" in facts_of(project).provenance.files

    project.edit("computed.h", "100", "99")
    project.tuitune("rerun", project.out)
    assert [each["status"] for each in project.candidates()] == ["wrong", "ok"]
    assert project.by("N")[1]["device"] == f"timer/{CORE}"


@pytest.mark.skipif(not shutil.which("ss"), reason="needs ss, to count bytes")
def test_a_large_build_travels_whole_and_once_and_comes_from_the_cache_the_next_time(cluster, project):
    size_bytes = CHUNK_BYTES + 1000
    script = project.write(
        "build.sh",
        f"""\
        #!/bin/sh
        echo "building in $PWD from $0" >&2
        mkdir data && seq 9999999 | head -c {size_bytes} > data/table
        printf '#!/bin/sh\\n# %s\\nseq 9999999 | head -c {size_bytes} | cmp - data/table\\n' "$1" > "$2"
        chmod +x "$2"; pwd | tr / : >&2
        """,
    )
    script.chmod(0o755)
    project.write(
        "study.toml",
        """
        backend = "command"
        [space]
        N = [1, 2, 3]
        [command]
        inputs = ["build.sh"]
        compile = "{study_dir}/build.sh {N} {artifact}"
        benchmark = '''{artifact} && echo '{"time_s": 1}' '''
        [select]
        finalists = 0
        finalize = "cp data/table {study_dir}/chosen"
        """,
    )

    before_bytes = received_bytes(cluster.timer)
    project.run("--cluster", cluster.address)
    assert size_bytes < received_bytes(cluster.timer) - before_bytes < 2 * size_bytes
    assert project.statuses() == {"ok": 3}
    assert (project.folder / "chosen").stat().st_size == size_bytes
    folder = project.out / "candidates" / "0-1"
    log = (folder / "compile.log").read_text()
    assert f"building in {folder} from {script}" in log
    assert str(cluster.builder.home).replace("/", ":") in log

    again = project.root / "again"
    project.tuitune("run", project.study, "--out", again, "--cluster", cluster.address)
    assert [each["cached"] for each in project.candidates(again)] == [True] * 3
    assert str(cluster.builder.home) not in (again / "events.jsonl").read_text()
    assert not run_folders(cluster.builder)


def test_repeated_measurements_are_never_merged(cluster, project):
    tally = cluster.root / "tally"
    project.write("study.toml", SLEEPER.format(values=[1, 2], command=f"echo {{N}} >> {tally}"))
    project.edit("study.toml", "finalists = 0", "finalists = 2")
    project.run("--cluster", cluster.address)
    assert len(tally.read_text().split()) == len(project.events("started")) > 4


def test_cancelling_ends_the_job_on_its_host_and_so_does_killing_the_runner(cluster, project):
    project.write("study.toml", SLEEPER.format(values=[601, 602], command="sleep {N}"))
    runner = start(cluster, project)
    (first,) = wait_until(lambda: sleeps(cluster))
    launch.steer(RunDirectory(project.out), commands.Cancel([0]))
    (second,) = wait_until(lambda: [each for each in sleeps(cluster) if each != first])
    assert not first.is_running() and second.cmdline() == ["sleep", "602"]
    assert project.by("N")[601]["status"] == "cancelled"

    assert run_folders(cluster.timer)
    runner.kill()
    wait_until(lambda: not cluster.job_processes() and not run_folders(cluster.timer))
    project.edit("study.toml", "sleep {N}", "true")
    project.tuitune("resume", project.out, "--cluster", cluster.address)
    assert project.by("N")[602]["status"] == "ok"


def test_two_runs_take_turns_on_a_device_and_a_stopped_one_leaves_no_process(cluster, project):
    other = cluster.project()
    try:
        project.write("study.toml", SLEEPER.format(values=[600], command="sleep {N}"))
        other.write("study.toml", SLEEPER.format(values=[0], command="sleep {N}"))
        holding = start(cluster, project)
        wait_until(lambda: sleeps(cluster))
        waiting = start(cluster, other)
        assert str(project.out) in wait_until(lambda: notice(other, f"wait timer/wait {CORE}"))
        holding.send_signal(signal.SIGINT)
        finish(holding, status=130)
        finish(waiting)
        assert other.statuses() == {"ok": 1}
        assert not cluster.job_processes()
    finally:
        other.close()


def test_a_study_for_an_accelerator_is_not_timed_on_a_core_and_can_be_stopped_as_it_waits(cluster, project):
    project.write("study.toml", SLEEPER.format(values=[1], command="true") + '[benchmark]\ndevices = ["gpu7"]\n')
    runner = start(cluster, project)
    assert wait_until(lambda: notice(project, "wait benchmark")).endswith(f"{cluster.address} --device gpu7")
    project.tuitune("stop", project.out)
    finish(runner, status=130)
    assert project.statuses() == {"queued": 1}
    assert not notice(project, "wait benchmark")


def test_compile_slots_can_be_taken_away_and_given_back(cluster, project):
    project.write("study.toml", SLEEPER.format(values=[600], command="sleep {N}"))
    project.edit("study.toml", "[command]", '[command]\ncompile = "true"')
    runner = start(cluster, project)
    wait_until(lambda: sleeps(cluster))
    for by, expected in ((-1, ["builder/c1"]), (5, ["builder/c1", "builder/c2"])):
        launch.steer(RunDirectory(project.out), commands.Resize(by))
        wait_until(
            lambda expected=expected: (
                [slot.name for slot in facts_of(project).slots if slot.lane == "compile"] == expected
            )
        )
    runner.terminate()
    finish(runner, status=130)
    assert not cluster.job_processes()


def test_a_broken_harness_stops_the_run_and_names_the_host(cluster, project):
    project.write("kernel.py", "import no_such_module\n")
    project.write("study.toml", 'backend = "python"\n[space]\nN = [1]\n[python]\nsource = "kernel.py"\n')
    said = project.run("--cluster", cluster.address, status=1).stderr
    assert re.search(r"on timer, kernel\.py cannot be imported.*no_such_module", said)
    assert project.statuses() == {"queued": 1}


def test_a_compile_only_run_keeps_to_its_limit_and_resumes_without_the_cluster(cluster, project):
    project.write("kernel.c", "int built = N;\nint kernel(void) { return 1; }\n")
    c = '[c]\nsource = "kernel.c"\nfunction = "kernel"\n'
    project.write("study.toml", f'backend = "c"\n[space]\nN = [1, 2, 3]\n{c}{QUICK}{NO_FINALS}')
    project.run("--cluster", cluster.address, "--compile-only", "--compile-jobs", 1)
    assert {event["slot"] for event in project.events("started")} == {"builder/c1"}
    project.tuitune("resume", project.out)
    assert {(each["status"], each["cached"], each["device"]) for each in project.candidates()} == {("ok", True, CORE)}


def test_a_host_replays_earlier_candidates_to_find_whose_fault_a_wrong_answer_is(cluster, project):
    # Whatever the order, the second meets a worker that the first has spoiled for all but itself.
    kernel = """
    LOADED = []

    def compile(params, workload, directory):
        (directory / "built").write_text(str(params["CASE"]))

    def load(params, workload, directory):
        LOADED.append(int((directory / "built").read_text()))
        return lambda out, x: out.__iadd__(x * (2 if LOADED[0] == params["CASE"] else 3))
    """
    python_study(project, kernel, DOUBLING_HARNESS, options="", extra=NO_FINALS)
    project.run("--cluster", cluster.address)
    assert project.statuses() == {"ok": 2}


def test_outputs_come_back_to_be_held_against_each_other(cluster, project):
    project.write("harness.py", UNCHECKED)
    project.write("kernel.c", SUMS)
    study = """
        backend = "c"
        harness = "harness.py"
        space.WAY = [3, 0, 1]
        c = { source = "kernel.c", function = "kernel" }
        check.scratch = ["spare"]
        select.rounds = 2
    """
    project.write("study.toml", study + QUICK)
    project.run("--cluster", cluster.address)
    assert [row["status"] for row in project.candidates()] == ["wrong", "ok", "ok"]
    assert not list(project.out.rglob(".outputs"))


def test_a_project_travels_and_its_builds_serve_each_workload(cluster, project):
    copy_example("make", project.folder)
    project.edit("study.toml", "[compile]", f"{NO_FINALS}[search]\nbudget = 2\nstrategy = 'grid'\n[compile]")
    finish(start(cluster, project))
    rows = [(row["status"], row["checked"], row["cached"]) for row in project.candidates()]
    assert rows == [("ok", True, False)] * 2 + [("ok", True, True)] * 2
