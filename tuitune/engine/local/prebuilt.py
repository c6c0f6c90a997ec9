"""Measuring the builds of a `--compile-only` run on a machine that cannot compile."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

import msgspec

from tuitune.engine.local.builds import source_key
from tuitune.model import plugins
from tuitune.model.errors import RunError
from tuitune.model.provenance import is_installed
from tuitune.store.bundle import RECEIPT_NAME, holds
from tuitune.store.cache import path_of, unseal
from tuitune.store.hashing import hash_source
from tuitune.workers.jobs import Job, Recipe, Result
from tuitune.workers.session import Session

_USUAL_PATH = ("/bin", "/usr/bin", "/usr/local/bin")


def is_of_the_toolchain(name: str) -> bool:
    """Whether a file that a build read elsewhere belongs to that machine's toolchain, and not to the study."""
    return name.startswith("/") and (is_installed(name) or not Path(name).exists())


async def why_no_compiler(recipe: Recipe, read: Collection[str], cores: list[int]) -> str:
    """Why this machine cannot compile, or "" if it can. `read` are the files that the builds used."""
    if plugins.load("backends", recipe.backend).external:
        on_path = set(map(os.path.realpath, os.get_exec_path({**os.environ, **recipe.compile.env})))
        for program in (Path(name) for name in read if name.startswith("/") and Path(name).parent.name == "bin"):
            folder = str(program.parent)
            if "*" not in program.name and not (
                program.exists() and (folder not in _USUAL_PATH or os.path.realpath(folder) in on_path)
            ):
                return f"{program.name} is not found here"
    session = Session("compile", cores)
    try:
        await session.start(recipe)
    except RunError as error:
        return str(error)
    finally:
        await session.close()
    return ""


def as_it_was_built(job: Job, directory: Path) -> Result | None:
    """The folder's build, if it is whole and was made from the study as it now stands."""
    with contextlib.suppress(OSError, ValueError):
        receipt, study_dir = unseal((directory / RECEIPT_NAME).read_bytes()), job.recipe.study_dir
        own = {name: digest for name, digest in receipt.dependencies.items() if not is_of_the_toolchain(name)}
        is_current = all(hash_source(path_of(name, study_dir)) == digest for name, digest in own.items())
        if is_current and receipt.source_key == source_key(job) and holds(directory, receipt.bundle):
            known = {"cached": True, "read": receipt.dependencies, "toolchain": receipt.toolchain}
            return msgspec.convert(receipt.result | known, Result)
    return None
