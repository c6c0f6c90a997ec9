"""The `tuitune` entry point. It sets up the streams, and turns any error into one message and an exit status."""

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
    # With the default threshold, garbage collection takes a tenth of the start-up time and frees almost nothing.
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
    # Skip the garbage collection at exit too.
    gc.freeze()
    sys.exit(status)


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # Otherwise the next file to be opened, such as the journal, would get the closed stream's descriptor.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
