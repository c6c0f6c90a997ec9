"""A runner in the background: `python -m tuitune.engine.detached RUN [--only]`."""

import os
import sys
from pathlib import Path

from tuitune.engine.launch import run_here
from tuitune.engine.serving import AlreadyRunningError
from tuitune.model.errors import TuituneError
from tuitune.store.run_directory import RunDirectory

if __name__ == "__main__":
    if os.fork():
        os._exit(0)
    try:
        run_here(RunDirectory(Path(sys.argv[1])), only="--only" in sys.argv[2:])
    except AlreadyRunningError:
        pass  # That runner checks the inbox before it exits.
    except (TuituneError, OSError) as error:
        sys.exit(str(error))
