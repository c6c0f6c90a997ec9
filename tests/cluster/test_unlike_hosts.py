import re
from pathlib import Path

import pytest

from tests.cluster.hosts import CORE, finish, has_mount_namespaces, notice
from tests.support import NO_FINALS, QUICK, wait_until
from tuitune.engine.cluster.compatibility import MachineKind, choose_kind
from tuitune.engine.cluster.messages import Offer
from tuitune.engine.cluster.study_files import StudyFiles
from tuitune.engine.inputs.revision import recipe_for
from tuitune.study.document import load_study
from tuitune.study.plan import Plan


@pytest.fixture
def other_cpu(cluster):
    """Stands in for a second kind of machine: this one, under another name."""
    if not has_mount_namespaces():
        pytest.skip("needs mount namespaces")
    text = re.sub(r"(model name|CPU part)(\s*): .*", r"\1\2: Another CPU", Path("/proc/cpuinfo").read_text())
    (path := cluster.root / "cpuinfo").write_text(text)
    return path


def c_study(project, flag, rest=NO_FINALS):
    project.write("kernel.c", "int built = N;\nint kernel(void) { return 1; }\n")
    c = f'[c]\nsource = "kernel.c"\nfunction = "kernel"\nflags = ["{flag}"]\n'
    project.write("study.toml", f'backend = "c"\nbaseline = {{ N = 1 }}\n[space]\nN = [1, 2, 3]\n{c}{QUICK}{rest}')


def test_a_native_binary_waits_for_its_own_kind_or_is_built_again(cluster, project, other_cpu):
    c_study(project, "-march=native")
    project.edit("kernel.c", "return 1;", "return N + BUILT_ON;")
    cluster.scheduler()
    compilers = {}
    for name, number in (("old", 100), ("new", 200)):
        (path := cluster.root / f"cc-{name}").write_text(f'#!/bin/sh\nexec cc -DBUILT_ON={number} "$@"\n')
        path.chmod(0o755)
        compilers[name] = {"CC": str(path)}
    project.write("harness.py", "arguments = lambda *_: {}\ndef check(_, got):\n    assert got['return'] > 200\n")
    project.edit("study.toml", "[space]", 'harness = "harness.py"\n[space]')
    cluster.worker("--name", "old", "--compile-jobs", 1, env=compilers["old"])
    cluster.worker("--name", "timer", "--compile-jobs", 0, "--device", CORE, cpuinfo=other_cpu)
    runner = project.start("run", project.study, "--out", project.out, "--cluster", cluster.address)

    wait_until(lambda: project.statuses()["compiled"] == 3 and notice(project, "wait unlike hosts"))
    assert "Not used: timer" in notice(project, "wait unlike hosts")
    assert not [event for event in project.events("started") if event["lane"] == "benchmark"]
    cluster.worker("--name", "new", "--compile-jobs", 1, env=compilers["new"], cpuinfo=other_cpu)
    assert "Unlike toolchains" in finish(runner)
    assert project.statuses() == {"ok": 3}


def test_unlike_devices_are_named_warned_of_and_kept_apart_and_an_unfit_host_is_left_out(cluster, project, other_cpu):
    c_study(project, "-O2", "[select]\nfinalists = 2\nfinals_time_s = 0.5\n")
    cluster.scheduler()
    workers = [
        cluster.worker("--name", "box", "--compile-jobs", 1, "--device", CORE),
        cluster.worker("--name", "box", "--compile-jobs", 1, "--device", CORE, cpuinfo=other_cpu, env={"CC": "no-cc"}),
    ]
    (about := cluster.root / "newer" / "tuitune-99.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: tuitune\nVersion: 99\n")
    newer = {"PYTHONPATH": f"{cluster.env['PYTHONPATH']}:{about.parent}"}
    cluster.joined(*workers, cluster.worker("--name", "newer", "--device", CORE, env=newer))
    said = project.run("--cluster", cluster.address).stderr

    devices = {f"box/{CORE}", f"box-2/{CORE}"}
    assert project.statuses() == {"ok": 3}
    assert {each["device"] for each in project.candidates()} <= devices
    assert "newer has 99" in said
    assert re.search(r"Not used: box(-2)?: the C compiler 'no-cc' was not found", said)
    assert all(words in notice(project, "unlike benchmark") for words in ("Another CPU", *devices))
    assert {event["device"] for event in project.events("probed")} == devices
    assert len({event["slot"] for event in project.events("sampled") if event["purpose"] == "finals"} & devices) == 1


def test_a_missing_device_costs_neither_its_hosts_compilers_nor_its_other_device(cluster, project):
    project.write(
        "kernel.py",
        """
        import os, time
        if os.environ.get("CARD") == "missing":
            time.sleep(1)  # So that it fails while builds are being asked for.
            raise OSError("no such card")

        def compile(params, workload, directory): ...
        def load(params, workload, directory): return lambda: time.sleep(0.5)
        """,
    )
    table = f'[python]\nsource = "kernel.py"\n{QUICK}device_env = "CARD"\n{NO_FINALS}'
    project.write("study.toml", f'backend = "python"\n[space]\nN = [1]\n{table}')
    cluster.scheduler()
    cluster.worker("--name", "box", "--compile-jobs", 1, "--device", "missing", "--device", "sound")
    assert "Not used: box/missing: " in project.run("--cluster", cluster.address).stderr
    assert [(each["status"], each["device"]) for each in project.candidates()] == [("ok", "box/sound")]


def offer(cpu, compile_jobs=0, devices=(), platform="Linux x86_64"):
    return Offer(version="", name="", platform=platform, cpu=cpu, compile_jobs=compile_jobs, devices=[*devices])


@pytest.mark.parametrize(
    ("table", "device", "platform", "is_used"),
    [
        ('[c]\nsource = "plain"\nfunction = "f"', "cpu0", "Linux x86_64", True),
        ('[c]\nsource = "plain"\nfunction = "f"', "cpu0", "Linux aarch64", False),
        ('[c]\nsource = "plain"\nfunction = "f"\nflags = ["-mcpu=native"]', "cpu0", "Linux x86_64", False),
        ('[c]\nsource = "plain"\nfunction = "f"\nflags = ["@flags"]', "cpu0", "Linux x86_64", False),
        (
            'F = [["-march=native"]]\n[c]\nsource = "plain"\nfunction = "f"\nflags = ["${F}"]',
            "cpu0",
            "Linux x86_64",
            False,
        ),
        ('[command]\ncompile = "make"\nbenchmark = "x"', "cpu0", "Linux x86_64", False),
        ('[command]\ncompile = "make"\nbenchmark = "x"', "gpu0", "Linux x86_64", True),
        ('[command]\ncompile = "make"\nbenchmark = "x"\ninputs = ["flags"]', "gpu0", "Linux x86_64", False),
        ('[command]\nbenchmark = "x"', "cpu0", "Linux aarch64", True),
    ],
)
def test_whether_a_host_with_another_cpu_may_time(project, table, device, platform, is_used):
    project.write("plain", "")
    project.write("flags", "-O3 -march=native\n")
    project.write("study.toml", f'backend = "{"c" if "[c]" in table else "command"}"\n[space]\nN = [1]\n{table}\n')
    plan = Plan(load_study(project.study))
    recipe = recipe_for(plan, dict.fromkeys(plan.files(), ""))
    builder, timer = offer("one", compile_jobs=8), offer("another", devices=[device], platform=platform)
    machines = choose_kind([timer, builder], recipe, StudyFiles(recipe).names_native, MachineKind())
    assert machines.admits(builder) and machines.admits(timer) == is_used
