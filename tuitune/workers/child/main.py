"""A worker's entry point. It is started by path, in an interpreter that need not have tuitune."""

from __future__ import annotations

import importlib.util
import os
import sys


def expose(name: str, path: str) -> None:
    """Makes one package or module importable, without the rest of the environment that it lies in."""
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def main() -> None:
    tuitune_init, backend_package, backend_package_path, *rest = sys.argv[1:]
    # This folder's module names must not hide the user's.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]  # noqa: PTH120
    expose("tuitune", tuitune_init)
    if len(rest) == 1:
        expose(backend_package, backend_package_path)
        from tuitune.workers.child.foreground import run_in_foreground

        sys.exit(run_in_foreground(rest[0]))
    from tuitune.workers.child.keeper import fork_worker

    channel_fd, board_fd, lifeline_fd = map(int, rest)
    fork_worker(channel_fd, lifeline_fd)
    from tuitune.workers.child.reads.file_watch import watch

    watch.start(os.environ["TMPDIR"])
    expose(backend_package, backend_package_path)
    from tuitune.workers.child.serve import serve

    serve(channel_fd, board_fd)


if __name__ == "__main__":
    main()
