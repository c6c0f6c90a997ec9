"""Getting a build on this host: from the attempt's own folder, from the cache, or by compiling."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tuitune.engine.local.proof import CLOCK_LAG_NS, FileProof
from tuitune.engine.local.reuse import anchor_of, conditions_of, is_own_library, needs_its_folder
from tuitune.engine.local.shared_builds import SharedBuilds
from tuitune.engine.local.toolchain import Toolchain
from tuitune.model.candidate import Status
from tuitune.model.inputs import CHANGED, name_of
from tuitune.store.bundle import RECEIPT_NAME, bundle_hash, bundle_in, free_own_names, holds, is_plain, linked_files
from tuitune.store.cache import CompileCache, Manifest, path_of, seal, unseal
from tuitune.store.hashing import hash_of, hash_source
from tuitune.store.secret import secret_digest
from tuitune.trees import remove_tree
from tuitune.workers.jobs import Job, Result
from tuitune.workers.session import Session

# Raise it when a built-in back end starts to build differently.
CACHE_LAYOUT = 4

# Most builds of a run name the same few hundred files.
_name_of = functools.lru_cache(1 << 14)(name_of)


class Builder:
    """One for each compile slot."""

    def __init__(
        self,
        session: Session,
        cache: CompileCache,
        shared: SharedBuilds,
        proof: FileProof,
        vouch: Callable[[Job, Result], None],
    ) -> None:
        """`vouch` raises if the machine, and not the candidate, may have caused a result."""
        self._vouch = vouch
        self._session = session
        self._cache = cache
        self._shared = shared
        self._proof = proof
        self._last_found: list[str] = []

    async def build(self, job: Job, directory: Path, toolchain: Toolchain) -> Result:
        session, key = self._session, _key(source_key(job), toolchain)
        if not (directory.exists() or self._cache.has(key) or self._shared.has(job, key)):
            # There is no earlier build to copy, so the slot need not wait for a thread to look for one.
            directory.mkdir(parents=True)
        elif found := await asyncio.to_thread(self._find, job, key, directory, toolchain):
            known = {"cached": True, "read": found.dependencies, "toolchain": toolchain.digest}
            return msgspec.convert(found.result | known, Result)
        await session.start(job.recipe)
        started_ns = time.time_ns()
        result = await session.run(job, directory)
        self._vouch(job, result)
        if session.facts != toolchain.facts:
            # This worker started after the compiler was replaced.
            toolchain = Toolchain(job.recipe, session.facts)
        await asyncio.to_thread(self._keep, job, key, result, directory, toolchain, started_ns)
        changed = {name for name, digest in result.read.items() if digest == CHANGED}
        if not toolchain.backend.external and changed.difference(result.wrote, session.held.files):
            await session.close()
        return result

    def _find(self, job: Job, key: str, directory: Path, toolchain: Toolchain) -> Manifest | None:
        """Puts a matching earlier build in `directory`. If there is none, `directory` is left empty."""
        recipe = job.recipe

        def fits(manifest: Manifest) -> bool:
            is_current = manifest.key == key and manifest.is_current(recipe.study_dir)
            return is_current and toolchain.would_build_alike(manifest)

        if directory.exists():
            # An earlier runner built this attempt: it was interrupted, or compiled only.
            with contextlib.suppress(OSError, ValueError):
                receipt = unseal((directory / RECEIPT_NAME).read_bytes())
                # The receipt belongs to this study, even if a cluster's host kept the study at another path.
                receipt.anchor = None if receipt.anchor and receipt.anchor.levels else receipt.anchor
                if recipe.cacheable and fits(receipt) and holds(directory, receipt.bundle):
                    return receipt
            remove_tree(directory)
        directory.mkdir(parents=True, exist_ok=True)
        found = self._cache.fetch(key, directory, fits) if recipe.cacheable else None
        found = found or self._shared.fetch(job, key, directory, fits)
        if found and found.result["status"] == Status.OK:
            _write_receipt(directory, found, toolchain)
        elif found and job.fresh:
            (directory / "compile.log").unlink(missing_ok=True)
            return None
        return found

    def _keep(self, job: Job, key: str, result: Result, directory: Path, toolchain: Toolchain, started_ns: int) -> None:
        recipe, study_dir = job.recipe, job.recipe.study_dir
        built = result.status is Status.OK
        free_own_names(directory)
        bundle = bundle_in(directory, toolchain.backend.notes) if built else {}
        result.dependencies += linked_files(directory, bundle)
        read = self._read_by(job, result, toolchain, started_ns)
        products = {name: hash_source(path_of(name, study_dir)) for name in result.wrote if name not in result.appended}
        # These files lie outside the build's folder, but the benchmark may still use them.
        if built and (used := products | {name: read[name] for name in filter(is_own_library, read) if read[name]}):
            result.launch += hash_of(used)
        result.bundle = bundle_hash(bundle)
        result.read, result.dependencies = {}, []
        conditions, anchor = conditions_of(read, study_dir) | products, anchor_of(read, bundle, directory, toolchain)
        manifest = Manifest(key, read, bundle, msgspec.to_builtins(result), conditions, anchor, toolchain.variables)
        manifest.source_key = source_key(job)
        result.read, result.toolchain = read, toolchain.digest
        if built:
            _write_receipt(directory, manifest, toolchain)
        is_current = CHANGED not in read.values() and key == _key(manifest.source_key, toolchain)
        can_move = is_plain(bundle) and not needs_its_folder(bundle, directory)
        if is_current and can_move and (built or result.repeatable):
            self._shared.offer(job, manifest, directory)
            if recipe.cacheable and result.knows_dependencies:
                self._cache.store(manifest, directory)

    def _read_by(self, job: Job, result: Result, toolchain: Toolchain, started_ns: int) -> dict[str, str]:
        study_dir, held, worker = job.recipe.study_dir, self._session.held, self._session.worker
        declared = [_name_of(path, study_dir) for path in job.recipe.build_files]
        found = [_name_of(path, study_dir) for path in result.dependencies]
        if was_cut_short := result.limit or (result.unforeseen and result.signal):
            # A killed build does not report what it read, so the last build's files are assumed.
            found += self._last_found
        # The worker's own code may write a file for a program to read.
        self._last_found = [name for name in dict.fromkeys(found) if name not in held.written_itself]
        names, since_ns = [*declared, *self._last_found], started_ns
        if worker and not toolchain.backend.external and (result.status is Status.OK or result.repeatable):
            # A worker may cache a file's content, so the file must be unchanged since the worker started.
            since_ns = min(started_ns, worker.started_ns + CLOCK_LAG_NS)
        read = self._proof.digests([name for name in names if name not in held.files], study_dir, since_ns)
        # The session has already checked these up to the job's start.
        read |= self._proof.digests(held.files.keys() & names, study_dir, started_ns)
        read = self._proof.without_own_writes(read) if was_cut_short else read
        return read | result.read | {name: CHANGED for name in result.wrote if name in read}


def source_key(job: Job) -> str:
    """A hash of all that is known before a build, apart from the toolchain."""
    recipe = job.recipe
    # As the files are now, which is what the compiler will read.
    files = {name: hash_source(path_of(name, recipe.study_dir)) for name in recipe.build_files}
    env = recipe.compile.env and secret_digest(recipe.compile.env)
    return hash_of(CACHE_LAYOUT, recipe.backend, recipe.options, env, files, *job.built_from)


def _key(of_source: str, toolchain: Toolchain) -> str:
    return hash_of(of_source, toolchain.identity)


def _write_receipt(directory: Path, manifest: Manifest, toolchain: Toolchain) -> None:
    (directory / RECEIPT_NAME).write_bytes(seal(replace(manifest, toolchain=toolchain.digest)))
