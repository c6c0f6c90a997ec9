"""TLS, addresses, granted devices, and life without Dask."""

import shlex
import shutil
import socket
import subprocess
import sys
import tomllib

import dask
import pytest
from distributed import Security
from distributed.core import Server

from tests.cluster.hosts import SLEEPER, Cluster, finish
from tests.support import REPOSITORY
from tuitune.engine import launch
from tuitune.engine.cluster.address import REQUIREMENT, check_usable, full_address, is_exposed
from tuitune.engine.cluster.connection import await_scheduler
from tuitune.engine.slots.devices import within_grant
from tuitune.model.errors import InputError, RunError
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import load_study
from tuitune.study.plan import Plan


def certificate(path, role):
    """One that is its own authority, and Dask's settings for it."""
    if not path.exists():
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", f"{path}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", path, "-subj", f"/CN={path.name}"]
        subprocess.run(command, check=True, capture_output=True)
    settings = {"CA_FILE": path, f"{role}__CERT": path, f"{role}__KEY": f"{path}.key"}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(value) for name, value in settings.items()}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_run_over_tls_and_clients_without_the_certificate_are_turned_away(tmp_path):
    cluster, ours = Cluster(tmp_path, "tls"), tmp_path / "ours"
    projects = [cluster.project() for _ in range(4)]
    try:
        cluster.scheduler(certificate(ours, "SCHEDULER"))
        worker = cluster.worker("--device", "x", env=certificate(ours, "WORKER"))
        cluster.joined(worker)
        assert "Listening on tls://127.0.0.1" in worker.said()
        member, stranger, _, _ = projects
        member.env |= certificate(ours, "CLIENT")
        stranger.env |= certificate(tmp_path / "theirs", "CLIENT")
        stranger.env["DASK_DISTRIBUTED__COMM__TLS__CA_FILE"] = str(ours)
        addresses = [cluster.address] * 3 + [cluster.address.replace("tls", "tcp")]
        runners = []
        for project, address in zip(projects, addresses, strict=True):
            project.write("study.toml", SLEEPER.format(values=[1], command="true"))
            runners.append(project.start("run", project.study, "--out", project.out, "--cluster", address))

        finish(runners[0])
        assert member.statuses() == {"ok": 1}
        assert "turned the connection away" in finish(runners[1], status=1)
        assert "needs a certificate" in finish(runners[2], status=1)
        assert "turned the connection away" in finish(runners[3], status=1)
        assert worker.said().count("Working for") == 1
    finally:
        for project in projects:
            project.close()
        cluster.close()


@pytest.fixture
def without_dask(project):
    folder = project.write(
        "../no dask/sitecustomize.py", "import sys\nsys.modules.update(dask=None, distributed=None)\n"
    )
    project.env["PYTHONPATH"] = str(folder.parent)
    project.write("study.toml", SLEEPER.format(values=[1], command="true"))
    return project


def test_without_the_extra_a_cluster_says_how_to_install_it_and_a_local_run_works(without_dask):
    project, address = without_dask, "tcp://127.0.0.1:1"
    for done in (project.run("--cluster", address, status=2), project.tuitune("worker", address, status=2)):
        command = shlex.split(done.stderr.partition("Install it with: ")[2])
        assert "tuitune[cluster]" in done.stderr
        assert {sys.executable, "install", REQUIREMENT} <= set(command)
    assert not project.out.exists()
    project.run()
    assert project.statuses() == {"ok": 1}


def test_the_advice_installs_what_the_extra_does():
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras["cluster"] == [REQUIREMENT]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("head", "tcp://head:8786"),
        (" head:99 ", "tcp://head:99"),
        ("TLS://Head:99/", "tls://head:99"),
        ("[::1]:99", "tcp://[::1]:99"),
        ("[::ffff:127.0.0.1]", "tcp://127.0.0.1:8786"),
    ],
)
def test_an_address_as_people_type_it(written, meant):
    assert full_address(written, "tcp") == meant


@pytest.mark.parametrize(
    "written",
    [
        "::1",
        "[::1",
        "[::ffff:0.0.0.0]:1",
        "",
        ":8786",
        "0.0.0.0:8786",
        "[::]:1",
        "http://head:8787/status",
        "head:x",
        "head:0",
        "inproc://a",
    ],
)
def test_what_is_no_address_is_refused(written):
    with pytest.raises(InputError, match="scheduler's"):
        full_address(written, "tcp")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--compile-jobs", 0], "offer nothing"),
        (["--device", "x", "--device", "x"], "twice"),
        (["--device", "c1"], "compile slot"),
        (["--device", "cpu99999"], "not among the cores"),
        (["--device", "2"], "given only 4, 5"),
    ],
)
def test_a_worker_refuses_what_it_cannot_offer_before_it_connects(cluster, project, options, words):
    project.env["CUDA_VISIBLE_DEVICES"] = "4,5"
    assert words in project.tuitune("worker", cluster.address, *options, status=2).stderr


@pytest.fixture
def no_network(monkeypatch):
    """Addresses are only judged here. What the one name that may be looked up leads to is the list's to say."""
    localhost = ["127.0.0.1", "::1"]
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, port: [(0, 0, 0, "", (ip, 0)) for ip in {"localhost": localhost}[host]]
    )
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it connected"))
    return localhost


def test_off_loopback_an_address_needs_tls_or_the_users_word(no_network):
    for written in (
        "127.0.0.1",
        "127.8.9.1:1",
        "LocalHost:1",
        "[::1]:1",
        "[0:0::1]",
        "[::ffff:127.0.0.1]",
        "tls://head",
    ):
        check_usable(written, False)
    names = ("head", "tcp://head", "localhost.example", "127.0.0.1.example", "0", "0x7f.1", socket.gethostname() + "x")
    for written in (
        *names,
        "192.0.2.1",
        "10.0.0.1",
        "[2001:db8::1]",
        "[::ffff:192.0.2.1]",
        "[::127.0.0.1]",
        "[fe80::1%lo]",
    ):
        with pytest.raises(InputError, match=r"tls://.*--trusted-network"):
            check_usable(written, False)
        check_usable(written, True)
    with dask.config.set({"distributed.comm.require-encryption": True}):
        check_usable("head", False)
    no_network.append("192.0.2.1")
    assert is_exposed("tcp://localhost:1")
    for written in ("me:hunter2@head", "tls://:hunter2@head", "head:1?token=hunter2", "127.0.0.1:1#hunter2"):
        with pytest.raises(InputError, match="password") as refusal:
            check_usable(written, True)
        assert "hunter2" not in str(refusal.value)


def test_a_run_remembers_the_trust_for_its_own_address_alone(project, no_network):
    project.write("study.toml", SLEEPER.format(values=[1], command="true"))
    plan = Plan(load_study(project.study))
    for settings in (RunSettings(cluster="head"), RunSettings(trusted_network=True)):
        with pytest.raises(InputError, match="--trusted-network"):
            launch.create_run(plan, settings, project.out)
    run = launch.create_run(plan, RunSettings(cluster="head", trusted_network=True), project.out)
    launch.prepare_to_measure(run)
    launch.prepare_to_resume(run, cluster="head")
    with pytest.raises(InputError, match="--trusted-network"):
        launch.prepare_to_resume(run, cluster="other")
    launch.prepare_to_resume(run, cluster="other", trusted_network=True)
    launch.prepare_to_resume(run)
    assert not run.read_settings().trusted_network


async def test_a_scheduler_on_loopback_that_says_it_listens_elsewhere_too_is_refused():
    async with Server({"identity": lambda: {"address": "tcp://192.0.2.1:8786"}}) as server:
        await server.listen("tcp://127.0.0.1:0")
        with pytest.raises(RunError, match=r"also listens.*--trusted-network"):
            await await_scheduler(server.address, False, "worker", print)
        assert (await await_scheduler(server.address, True, "worker", print)).local_host == "127.0.0.1"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
async def test_an_expired_certificate_is_named_as_such_at_either_end(tmp_path):
    authority, old = tmp_path / "authority", tmp_path / "old"
    certificate(authority, "")
    key = ["-key", f"{authority}.key"]
    request = subprocess.check_output(["openssl", "req", "-new", *key, "-subj", "/CN=old"])
    signer = ["-CA", authority, "-CAkey", f"{authority}.key"]
    subprocess.run(["openssl", "x509", "-req", *signer, "-days", "-1", "-out", old], input=request, check=True)

    def settings(**certificates):
        ends = {role: {"cert": str(path), "key": f"{authority}.key"} for role, path in certificates.items()}
        return dask.config.set(
            {
                "distributed.comm.tls": {
                    "ca-file": str(authority),
                    "min-version": 1.2,
                    "max-version": None,
                    "ciphers": None,
                    **ends,
                }
            }
        )

    for scheduler, worker, whose in ((old, authority, "of the scheduler"), (authority, old, str(old))):
        with settings(scheduler=scheduler, worker=worker, client=worker):
            async with Server({}) as server:
                await server.listen("tls://127.0.0.1:0", **Security().get_listen_args("scheduler"))
                with pytest.raises(RunError, match=f"certificate {whose}.* has expired"):
                    await await_scheduler(server.address, False, "worker", print)


def test_a_run_over_ipv6_stays_on_the_gpus_that_its_worker_was_given(tmp_path):
    try:
        cluster = Cluster(tmp_path, host="::1")
    except OSError:
        pytest.skip("needs IPv6 on the loopback interface")
    project = cluster.project()
    try:
        cluster.scheduler()
        worker = cluster.worker("--device", 0, "--device", 1, "--name", "box", env={"CUDA_VISIBLE_DEVICES": "1,4"})
        command = "printf '{{\"time_s\": %s}}' $CUDA_VISIBLE_DEVICES; exit"
        study = SLEEPER.replace("{command}", command).format(values=[1, 2, 3, 4])
        project.write("study.toml", study + '[benchmark]\ndevice_env = "CUDA_VISIBLE_DEVICES"\n')
        cluster.joined(worker)
        project.run("--cluster", f"[::1]:{cluster.port}")
        assert {(row["device"], row["time_s"]) for row in project.candidates()} <= {("box/0", 1), ("box/1", 4)}
        assert project.statuses() == {"ok": 4}
        assert "Listening on tcp://[::1]:" in worker.said()
        assert "Warning" not in worker.said()
    finally:
        project.close()
        cluster.close()


@pytest.mark.parametrize(
    ("variable", "environment", "devices", "meant"),
    [
        ("CUDA_VISIBLE_DEVICES", {}, "0 7 cpu0", "0 7"),
        ("CUDA_VISIBLE_DEVICES", {"CUDA_VISIBLE_DEVICES": "2,3"}, "3", "3"),
        ("CUDA_VISIBLE_DEVICES", {"CUDA_VISIBLE_DEVICES": "GPU-a, GPU-b"}, "1 0", "GPU-b GPU-a"),
        ("CUDA_VISIBLE_DEVICES", {"CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_GPUS": "5"}, "0", "0"),
        ("CUDA_VISIBLE_DEVICES", {"SLURM_STEP_GPUS": "5", "SLURM_JOB_GPUS": "4,5"}, "0", "5"),
        ("CUDA_VISIBLE_DEVICES", {"CUDA_VISIBLE_DEVICES": "2,3"}, "0 3", None),
        ("CUDA_VISIBLE_DEVICES", {"CUDA_VISIBLE_DEVICES": "0,-1,1"}, "1", None),
        ("CUDA_VISIBLE_DEVICES", {"CUDA_VISIBLE_DEVICES": "NoDevFiles"}, "0", None),
        ("HIP_VISIBLE_DEVICES", {"ROCR_VISIBLE_DEVICES": "2,3", "CUDA_VISIBLE_DEVICES": "2,3"}, "0 1", "0 1"),
        ("HIP_VISIBLE_DEVICES", {"CUDA_VISIBLE_DEVICES": "2"}, "0", "2"),
        ("NEURON_RT_VISIBLE_CORES", {"NEURON_RT_VISIBLE_CORES": "4-7"}, "0 3", "4 7"),
        ("ANDROID_SERIAL", {"ANDROID_SERIAL": "a"}, "a b", "a b"),
    ],
)
def test_devices_stay_within_those_that_were_given(variable, environment, devices, meant):
    if meant:
        assert list(within_grant(devices.split(), variable, environment).values()) == meant.split()
    else:
        with pytest.raises(InputError, match=variable):
            within_grant(devices.split(), variable, environment)
