"""`init`: write an example study, or one for the user's own make or CMake project."""

from pathlib import Path

from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, say
from tuitune.examples import copy_example, note_of, own_project, write_new


def init_study(backend: str, directory: Path, project: Path | None) -> Exit:
    if project or own_project.has_build_file(backend, directory):
        text, program = own_project.study_for(backend, project or directory, directory)
        names = write_new({Path("study.toml"): text.encode()}, directory)
        note = f"It times the program '{program}' with no arguments. Change `compile` and `benchmark` if that is wrong."
    else:
        names, note = copy_example(backend, directory), note_of(backend)
    say(f"Wrote {', '.join(str(directory / name) for name in names)}.", *filter(None, [note]))
    say(f"Try it with:  {command_for(directory, 'check')}", f"Tune it with: {command_for(directory, 'run')}")
    return Exit.OK
