"""A build on this host: taken from its own folder or the cache, or else compiled and kept."""

import asyncio
import contextlib
import shutil
import time
from pathlib import Path

import msgspec

from tuitune.engine.local.proof import FileProof
from tuitune.model.candidate import Status
from tuitune.model.inputs import CHANGED, name_of
from tuitune.store.bundle import RECEIPT_NAME, binary_hash, bundle_in, holds, is_plain, mentions
from tuitune.store.cache import CompileCache, Manifest, is_current, seal, unseal
from tuitune.store.hashing import hash_of, hash_source
from tuitune.workers.jobs import Job, Result
from tuitune.workers.session import Session

# Raise it when a built-in back end starts to build differently.
CACHE_LAYOUT = 1


async def build(
    job: Job, directory: Path, session: Session, toolchain: str, cache: CompileCache, proof: FileProof
) -> Result:
    key = _key(job, toolchain)
    if not (directory.exists() or cache.has(key)):
        # Nothing is to be copied, and a slot should not wait for a thread to say so.
        directory.mkdir(parents=True)
    elif found := await asyncio.to_thread(_find, job, key, directory, cache):
        return msgspec.convert({**found.result, "cached": True, "read": found.dependencies}, Result)
    await session.start(job.recipe)
    started_ns = time.time_ns()
    result = await session.run(job, directory)
    result.toolchain = toolchain
    unchanged = key == _key(job, toolchain)
    await asyncio.to_thread(_keep, job, key if unchanged else None, result, directory, cache, proof, started_ns)
    return result


def _key(job: Job, toolchain: str) -> str:
    recipe = job.recipe
    # As the files are now, which is what the compiler will read.
    files = {name: hash_source(str(Path(recipe.study_dir, name))) for name in recipe.build_files}
    lane = recipe.compile.python, recipe.compile.env
    return hash_of(CACHE_LAYOUT, recipe.backend, recipe.options, lane, toolchain, files, job.params, job.workload)


def _find(job: Job, key: str, directory: Path, cache: CompileCache) -> Manifest | None:
    """Leaves the build in `directory`, or else leaves it empty."""
    if directory.exists():
        # An earlier runner built this attempt: it was interrupted, or compiled only, or the finals want it.
        # If what the build reads is unknown, only the finals may trust it, since they need that very binary.
        with contextlib.suppress(OSError, ValueError):
            receipt = unseal((directory / RECEIPT_NAME).read_bytes())
            current = receipt.result.get("key") == key and is_current(receipt.dependencies, job.recipe.study_dir)
            if current and (job.recipe.cacheable or job.purpose) and holds(directory, receipt.bundle):
                return receipt
        shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True, exist_ok=True)
    found = cache.fetch(key, job.recipe.study_dir, directory) if job.recipe.cacheable else None
    if found and found.result["status"] == Status.OK:
        (directory / RECEIPT_NAME).write_bytes(seal(found))
    elif job.fresh:
        return None
    return found


def _keep(
    job: Job, key: str | None, result: Result, directory: Path, cache: CompileCache, proof: FileProof, started_ns: int
) -> None:
    study_dir = job.recipe.study_dir
    built = result.status is Status.OK
    bundle = bundle_in(directory) if built else {}
    result.binary, result.bundle = binary_hash(bundle, job.recipe.artifact_name), hash_of(bundle) if bundle else None
    names = [name_of(path, study_dir) for path in [*job.recipe.build_files, *result.dependencies]]
    if any(mentions(directory / name, study_dir) for name in bundle):
        # It may read the study's files as it runs, so it is no use once they are gone from there.
        names += [str(Path(study_dir, name)) for name in job.recipe.build_files]
    read, result.dependencies = proof.digests(names, study_dir, started_ns) | result.read, []
    manifest = Manifest(read, bundle, {**msgspec.to_builtins(result), "key": key})
    result.read = read
    if built:
        (directory / RECEIPT_NAME).write_bytes(seal(manifest))
    is_known = key is not None and result.knows_dependencies and CHANGED not in read.values()
    if key and is_known and (built or result.repeatable) and job.recipe.cacheable and is_plain(directory):
        cache.store(key, manifest, directory)
