"""TLS, addresses, and life without Dask."""

import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.cluster.hosts import SLEEPER, Cluster, finish
from tests.support import REPOSITORY
from tuitune.engine.cluster.address import REQUIREMENT, full_address
from tuitune.model.errors import InputError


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
    ],
)
def test_an_address_as_people_type_it(written, meant):
    assert full_address(written, "tcp") == meant


@pytest.mark.parametrize(
    "written", ["", ":8786", "0.0.0.0:8786", "[::]:1", "http://head:8787/status", "head:x", "head:0", "inproc://a"]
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
    ],
)
def test_a_worker_refuses_what_it_cannot_offer_before_it_connects(cluster, project, options, words):
    assert words in project.tuitune("worker", cluster.address, *options, status=2).stderr
