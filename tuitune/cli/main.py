"""The `tuitune` process: its streams, and one message and an exit status for whatever ends it."""

import contextlib
import gc
import os
import sys

import click

from tuitune.cli.commands import cli
from tuitune.cli.exits import Exit
from tuitune.cli.output import remark
from tuitune.model.errors import InputError, TuituneError

YOUNG_OBJECTS_PER_COLLECTION = 20_000


def main() -> None:
    # By default, collecting takes a tenth of the start, which makes nearly no garbage.
    gc.set_threshold(YOUNG_OBJECTS_PER_COLLECTION)
    _prepare_streams()
    try:
        status = cli.main(prog_name="tuitune", standalone_mode=False)
    except click.ClickException as error:
        with contextlib.suppress(OSError):
            error.show()
        status = Exit.BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        status = Exit.INTERRUPTED
    except TuituneError as error:
        remark(f"tuitune: {str(error).strip()}")
        status = Exit.BAD_INPUT if isinstance(error, InputError) else Exit.FAILED
    except OSError as error:
        remark(": ".join(map(str, filter(None, ["tuitune", error.filename, error.strerror or error]))))
        status = Exit.FAILED
    # Nor is there any need to collect on the way out.
    gc.freeze()
    sys.exit(status)


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # A closed stream's number would go to the next file that is opened, such as the journal.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
