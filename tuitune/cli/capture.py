"""`capture`: run a Triton program, and write a study for each autotuned kernel that it calls."""

import collections
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tuitune.backends.cuda.cubin import ARCH_OR_EMPTY
from tuitune.backends.sdk import PACKAGES
from tuitune.backends.triton.capture import program
from tuitune.backends.triton.capture.notes import Captured, Lacking, Note, Refused, Started, Unfinished, read_notes
from tuitune.cli.captured_study import write_study
from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, remark, say
from tuitune.model.errors import InputError, RunError, StudyError
from tuitune.model.text import count_of, one_line
from tuitune.study.document import load_study
from tuitune.study.plan import Plan


def capture_program(script: str, arguments: Sequence[str], is_module: bool, out: Path, arch: str, python: str) -> Exit:
    if not ARCH_OR_EMPTY.fullmatch(arch):
        raise InputError(f"--arch cannot be '{arch}'. Write it as sm_90.")
    if not is_module and not Path(script).is_file():
        raise InputError(f"{script}: no such file. Name a Python script, or a module after -m.")
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is no folder")
    if python and not shutil.which(python):
        raise InputError(f"--python {python}: no such program")
    # Symbolic links are not resolved: a virtual environment's interpreter is a link that leads out of it.
    python = python and str(Path(shutil.which(python) or python).absolute())
    words = [str(out.resolve()), arch, "module" if is_module else "script", script, *arguments]
    status, was_interrupted, notes = _run(python or sys.executable, words)
    if lacking := [note.why for note in notes if isinstance(note, Lacking)]:
        install = shlex.join(["pip", "install", "torch", *PACKAGES["triton"]])
        raise RunError(
            f"{python or sys.executable} lacks {lacking[0]}. "
            f"Name the program's own interpreter with --python, or install them with: {install}"
        )
    has_gpu = any(note.has_gpu for note in notes if isinstance(note, Started))
    refusals = [note for note in notes if isinstance(note, Refused)]
    written = _write_studies(notes, out, arch, python, refusals)
    for note in notes:
        if isinstance(note, Unfinished):
            remark(
                f"warning: the program went on without the results of {note.kernel}, since {one_line(note.why)}. "
                "Made-up values took their place, in the inputs of any later kernel too."
            )
    for (kernel, why), count in collections.Counter((each.kernel, each.why) for each in refusals).items():
        extent = f"{count_of(count, 'call')} left out" if kernel in written else "no study"
        remark(f"tuitune: {kernel} {one_line(why)} ({extent}).")
    if status and not was_interrupted:
        remark(f"tuitune: {_how_it_ended(status)}, so any kernel that it would have called later has no study.")
        if Started(has_gpu=False) in notes and not written:
            remark("PyTorch sees no GPU here. A program that asks for one must be given the CPU as its device.")
    elif not written and not refusals:
        remark(f"tuitune: {script} called no kernel that is under @triton.autotune, in its own process.")
    if written:
        _say_what_is_next(written, notes, has_gpu, arch)
    return Exit.INTERRUPTED if was_interrupted else Exit.FAILED if status or refusals or not written else Exit.OK


def _run(python: str, words: list[str]) -> tuple[int, bool, list[Note]]:
    """Runs the program. Returns its exit status, whether it was interrupted, and its notes.

    Ctrl+C ends only the program, because a long one has usually called all its kernels early on.
    """
    interruptions: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: interruptions.append(number))
    try:
        with tempfile.TemporaryDirectory() as scratch:
            (notes := Path(scratch, "notes")).touch()
            status = subprocess.call([python, program.__file__, notes, *words])
            return status, bool(interruptions), read_notes(notes)
    finally:
        signal.signal(signal.SIGINT, usual)


def _write_studies(notes: list[Note], out: Path, arch: str, python: str, refusals: list[Refused]) -> dict[str, Path]:
    kernels: dict[str, list[Captured]] = {}
    for note in notes:
        if isinstance(note, Captured):
            kernels.setdefault(note.kernel, []).append(note)
    written = {}
    for name, calls in kernels.items():
        folder = out / name
        summary = write_study(calls, arch, python)
        try:
            Plan(load_study(folder))
        except StudyError as error:
            refusals.append(Refused(name, f"gives no valid study: {error}"))
            shutil.rmtree(calls[0].study_dir)
            continue
        say(f"Wrote {folder}: {summary}.")
        written[name] = folder
    return written


def _how_it_ended(status: int) -> str:
    if status < 0:
        return f"the program was killed by {signal.Signals(-status).name}"
    return f"the program ended with status {status}"


def _say_what_is_next(written: dict[str, Path], notes: list[Note], has_gpu: bool, arch: str) -> None:
    name, folder = next(iter(written.items()))
    command = command_for(folder, "run")
    assumed = next((note.assumed_arch for note in notes if isinstance(note, Captured) and note.kernel == name), "")
    if assumed and not arch:
        say(f"The program asked Triton for its GPU, and was told {assumed}. For another, capture it with --arch.")
    say("Outputs are checked against the first configuration's, until you add a reference() to harness.py.")
    if has_gpu:
        say(f"Tune it with: {command}")
    else:
        say(f"Compile it with: {command} --compile-only" + " --set triton.arch=sm_90" * (not (arch or assumed)))
