"""Stores a run of the present format, with every kind of event, and what it exports: `python -m tests.promises.freeze`.

Run it once for each new format. What it has made is never made again, or changed.
"""

import os
import platform
import shutil
import tempfile
from pathlib import Path

import msgspec

from tests.support import REPOSITORY, Project, wait_until
from tuitune.engine import launch
from tuitune.model import commands
from tuitune.model.events import FORMAT_VERSION, OutputsCompared, Profiled
from tuitune.model.profile import Loop, Profile, Remark, RemarkKind
from tuitune.store import snapshot
from tuitune.store.run_directory import RunDirectory

STUDY = """
name = "frozen"
backend = "command"
workloads = [{ N = 1, SHAPE = [2, 3] }, { N = 2, SHAPE = [4, 6] }]
constraints = ["X < 4 or N == 1"]
baseline = { X = 3, ORDER = "ijk", FAST = true, SHARE = 0.5 }

[space]
X = { min = 1, max = 10 }
ORDER = ["ijk"]
FAST = [true]
SHARE = [0.5]

[command]
compile = "sh {study_dir}/build.sh {X} {artifact}"
benchmark = "sh {study_dir}/time.sh {artifact} {N}"
inputs = ["build.sh", "time.sh"]

[benchmark]
devices = ["board"]
timeout_s = 2

[metrics]
rate = "N / time_s"

[select]
rounds = 8
finalize = "test -s {artifact}"
"""
BUILD = """
case $1 in
4) echo "kernel.c:1: error: no such tile" >&2; exit 1 ;;
10) echo 1 >"$2" ;;
*) echo "$1" >"$2" ;;
esac
echo "$1" >>"$(dirname "$0")/built"
echo '{"registers": 32}'
"""
TIME = """
x=$(cat "$1")
case $x in
5) kill -SEGV $$ ;;
6) echo '{"correct": false}'; exit ;;
7) echo "too large"; exit 77 ;;
8 | 9) exec sleep 60 ;;
esac
echo "{\\"times_s\\": [$x.0$(($$ % 10))e-3, $x.03e-3, $x.09e-3], \\"correct\\": true, \\"bytes\\": $2}"
"""


def make(project):
    for name, text in (("study.toml", STUDY), ("build.sh", BUILD), ("time.sh", TIME)):
        project.write(name, text)
    run = RunDirectory(project.out)
    project.run()
    project.edit("time.sh", "too large", "does not fit")
    project.tuitune("rerun", project.out, "--filter", "X=9", "--timeout", 50, "--detach")
    wait_until(lambda: project.by("X")[9]["status"] == "benchmarking")
    point = {"X": 2, "ORDER": "kji", "FAST": False, "SHARE": 0.25}
    cancel = commands.Cancel([project.by("X")[9]["id"]])
    for command in (commands.Pause(), commands.Resume(), cancel, commands.Try(0, point)):
        launch.steer(run, command)
    project.wait()
    # A command has no outputs for us to compare, and these builds no machine code to profile.
    loop = Loop(4352, 22, "kernel.c:9", 6, 2, 2, 2, 0, 256, ["vaddps %ymm0,%ymm1,%ymm1", "jne top"])
    remark = Remark("kernel.c", 9, RemarkKind.VECTORISED, "loop vectorized", "for (int i = 0; i < N; i++)")
    profile = Profile({"code_bytes": 167.0}, [remark], [loop], [(4360, 280), (0, 20)])
    measurement = int(snapshot.read_table(run)[0].measurement[0])
    with run.journal.open("ab") as journal:
        for event in (
            OutputsCompared("3f9c", "a07e", "It returned nothing"),
            Profiled(0, "code", measurement, True, profile),
        ):
            journal.write(msgspec.json.encode(event) + b"\n")
    return run


def tidy(run, root):
    """Without this machine's names. A build's receipt is sealed with them, and can be done without."""
    for path in [*run.path.rglob(".built.json"), run.lock.path, run.runner_log]:
        path.unlink()
    for path in filter(Path.is_file, run.path.rglob("*")):
        path.write_text(path.read_text().replace(f"{root}/", "").replace(f'"{platform.node()}"', '"devbox"'))
    settings = run.read_settings()
    settings.study_dir, settings.study_file = "study", "study/study.toml"
    settings.study_path_hash, settings.study_inode = "", None
    run.write_settings(settings)
    assert str(REPOSITORY) not in run.journal.read_text()
    snapshot.save(run, *snapshot.read_table(run))


if __name__ == "__main__":
    target = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as scratch:
        # A run names the places where its programs were looked for.
        os.environ |= {"XDG_CACHE_HOME": scratch, "XDG_STATE_HOME": scratch, "PATH": "/usr/bin:/bin"}
        os.environ.pop("LD_LIBRARY_PATH", None)
        project = Project(Path(scratch))
        tidy(make(project), scratch)
        shutil.copytree(project.out, target / "run")
    for format in ("json", "csv"):
        project.root = target
        project.tuitune("export", "run", "--format", format, "--output", f"export.{format}")
