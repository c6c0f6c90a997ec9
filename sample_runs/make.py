"""Makes the sample runs again, by running real studies: `make samples`. It needs cc, binutils and nvcc, and no GPU."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tuitune.engine import launch
from tuitune.examples import copy_example
from tuitune.model.commands import ProfileRows
from tuitune.model.events import Environment, InputsChanged, InputsUsed, Noticed, StateChanged
from tuitune.model.notices import WAIT
from tuitune.sources.opening import open_source
from tuitune.store.journal import JournalReader, JournalWriter
from tuitune.store.run_directory import COPY_FOLDER, RunDirectory, is_run

HERE = Path(__file__).resolve().parent
INPUTS = HERE / "inputs"
HOST_NAME = "sample-host"
# Most of a journal is timing samples, so these runs take fewer than usual.
FEW_SAMPLES = ["benchmark.iterations=15", "select.finalists=5", "select.rounds=12"]
# The edit between the two nights, as old and new text. It has two mistakes.
BAD_EDIT = {
    # Sums in double precision are slower.
    "float sums": "double sums",
    # The last tile now runs past the matrix, unless TILE_M divides M.
    "rows = MIN(TILE_M, m - top)": "rows = TILE_M",
}
MANY_SHAPES = [
    "name=gemm-shapes",
    "workloads={ M = [1, 2, 4, 16, 64], N = [8, 16, 64, 256], K = [512] }",
    "space.TILE_M=[1, 4]",
    "space.TILE_N=[8, 16, 64]",
    "benchmark.iterations=9",
    "select.finalists=2",
    "select.rounds=6",
    "profile.use=[]",
]
# Some of these need more shared memory or more threads than a block can have.
LARGE_GPU_TILES = ["cuda.arch=sm_90", "space.THREADS=[16, 32, 64]", "space.WORK=[1, 4, 8]", "space.DEPTH=[16, 64]"]


def tune(study: str, out: str, changes: list[str], *flags: str) -> None:
    options = [f"--set={change}" for change in changes]
    subprocess.run(
        [sys.executable, "-m", "tuitune", "run", study, "--headless", "--out", out, *options, *flags], check=True
    )


def profile_in_depth(path: Path) -> None:
    """Stores each passing row's hot loop and compiler remarks, so that `explain` works without the binaries."""
    table, run = open_source(path).table, RunDirectory(path)
    run.send(ProfileRows([row for row in range(len(table)) if table.is_ranked(row)]))
    launch.run_here(run, only=True)


def make_samples() -> None:
    """Writes the samples in `runs`, below the current folder."""
    copy_example("demo", Path("demo"))
    tune("demo", "runs/demo", FEW_SAMPLES)

    copy_example("command", Path())
    subprocess.run([sys.executable, INPUTS / "sweep.py", "bench.c", "runs/own-script"], check=True)

    copy_example("cuda", Path("cuda"))
    tune("cuda", "runs/cuda-matmul", LARGE_GPU_TILES, "--compile-only")

    shutil.copytree(INPUTS / "gemm", "gemm-shapes")
    tune("gemm-shapes", "runs/gemm-shapes", MANY_SHAPES)

    shutil.copytree(INPUTS / "gemm", "gemm")
    tune("gemm", "runs/gemm-night-1", FEW_SAMPLES)
    kernel = Path("gemm/kernel.c")
    for old, new in BAD_EDIT.items():
        assert old in kernel.read_text(), old
        kernel.write_text(kernel.read_text().replace(old, new))
    tune("gemm", "runs/gemm-night-2", FEW_SAMPLES)

    for name in ("demo", "gemm-night-1", "gemm-night-2"):
        profile_in_depth(Path("runs", name))


def remove_machine_names(run: RunDirectory, folders: list[Path]) -> None:
    """Takes out the host's name, the system files that the jobs read, and `folders` from the start of paths."""
    events = [event for chunk in JournalReader(run.journal).chunks() for event, _ in chunk.entries()]
    # These name the other runs on this machine that a job had to wait for.
    events = [event for event in events if not (isinstance(event, Noticed) and event.topic.startswith(WAIT.name))]
    for event in events:
        if isinstance(event, StateChanged) and event.host:
            event.host = HOST_NAME
        elif isinstance(event, Environment) and "host" in event.facts:
            event.facts["host"] = HOST_NAME
        elif isinstance(event, InputsUsed | InputsChanged):
            event.files = {name: digest for name, digest in event.files.items() if not name.startswith("/")}
    writer = JournalWriter(run.journal, 0)
    writer.append(events)
    writer.close()
    for path in [run.journal, *run.candidates.glob("*/*.log")]:
        text = path.read_text(encoding="utf-8")
        for folder in folders:
            text = text.replace(f"{folder}/", "")
        path.write_text(text, encoding="utf-8")
    settings = run.read_settings()
    # The hash of the study's path stays, since it is what shows that the two nights ran one study.
    settings.study_dir, settings.study_file, settings.study_inode = COPY_FOLDER, f"{COPY_FOLDER}/study.toml", None
    run.write_settings(settings)


def remove_build_products(run: RunDirectory) -> None:
    """Of the candidates' files, only the logs stay."""
    run.lock.path.unlink()
    for path in sorted(run.path.rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
        elif path.is_file() and run.candidates in path.parents and path.suffix != ".log":
            path.unlink()


def main() -> None:
    if not (nvcc := shutil.which("nvcc")):
        sys.exit("The CUDA sample needs nvcc on PATH, but no GPU. To get it: conda install -c conda-forge cuda-nvcc")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        scratch = Path.cwd()
        # A run records the names of its jobs' variables. The new home also gives it an empty compile cache.
        os.environ.clear()
        os.environ.update(PATH=f"/usr/bin:/bin:{Path(nvcc).parent}", HOME=str(scratch), LANG="C.UTF-8")
        make_samples()
        for sample in Path("runs").iterdir():
            if is_run(sample):
                remove_build_products(RunDirectory(sample))
                remove_machine_names(RunDirectory(sample), [scratch / "runs", scratch, Path(nvcc).parent])
            shutil.rmtree(HERE / sample.name, ignore_errors=True)
            shutil.copytree(sample, HERE / sample.name)


if __name__ == "__main__":
    main()
