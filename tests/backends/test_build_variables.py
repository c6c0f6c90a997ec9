"""Environment variables: which ones cost a compile, which outdate a row, and that none is given away."""

import hashlib
import os
from pathlib import Path

import pytest

from tests.backends.builds import build, c_kernel, shell_study

SECRET = "hunter2-s3cr3t"


@pytest.fixture
def made(project):
    project.write("Makefile", 'all:\n\t$(CC) $(CFLAGS) $($(KIND)_EXTRAS) main.c -o "$(OUT)" # $(GITHUB_SHA)\n')
    project.write("main.c", "int main(void) { return 0; }")
    shell_study(project, "make -s -C {study_dir} OUT={artifact} JOB=$SLURM_NTASKS")
    return project


@pytest.mark.parametrize(
    ("name", "value", "is_cached", "is_stale"),
    [
        ("CFLAGS", "-O2", False, True),
        ("CC", "gcc", False, True),
        ("CPATH", "/usr/include", False, True),
        ("LD_BIND_NOW", "1", False, True),
        ("BOARD_EXTRAS", "-O2", False, True),
        ("SLURM_NTASKS", "4", False, True),
        ("GITHUB_SHA", "abc", False, False),
        ("FAVOURITE_COLOUR", "teal", True, True),
        ("SSH_TTY", "/dev/pts/9", True, False),
        ("SLURM_JOB_ID", "7", True, False),
        ("TERM", "vt52", True, False),
    ],
)
def test_a_variable_that_is_set_anew(made, monkeypatch, name, value, is_cached, is_stale):
    monkeypatch.delenv(name, raising=False)
    before = build(made)
    monkeypatch.setenv(name, value)
    after = build(made)
    assert (after.status, after.cached, after.toolchain != before.toolchain) == ("ok", is_cached, is_stale)
    monkeypatch.delenv(name)
    assert (build(made).cached, build(made).toolchain) == (True, before.toolchain)


@pytest.mark.parametrize("backend", ["c", "command"])
def test_no_file_gives_a_value_away(project, monkeypatch, backend):
    for name, value in {"TOKEN": SECRET, "CPATH": "", "CC": f"cc -DTOKEN={SECRET}"}.items():
        monkeypatch.setenv(name, value)
    if backend == "c":
        c_kernel(project, "void f(void) {}")
    else:
        shell_study(project, 'test -n "$TOKEN" && echo > {artifact}')
    project.run("--compile-only")
    hashes = [hashlib.new(kind, SECRET.encode()).hexdigest()[:8] for kind in ("sha256", "sha1", "md5")]
    files = [path for root in (project.out, Path(os.environ["XDG_CACHE_HOME"])) for path in root.rglob("*")]
    texts = {path: path.read_bytes() for path in files if path.is_file()}
    assert [path for path, text in texts.items() if any(each.encode() in text for each in (SECRET, *hashes))] == []
    assert any(path.name == "manifest.json" for path in texts)


def test_the_digests_of_variables_are_of_no_use_without_the_users_key(made, monkeypatch, tmp_path):
    before = build(made)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    after = build(made)
    assert (after.cached, after.toolchain == before.toolchain) == (False, False)
