"""A slot that builds candidates on this machine."""

import asyncio

from tuitune.engine.local.builds import Builder
from tuitune.engine.local.host import Host
from tuitune.engine.local.prebuilt import as_it_was_built
from tuitune.engine.local.sanitizing import sanitize
from tuitune.engine.local.toolchain import Toolchain
from tuitune.model import notices
from tuitune.model.candidate import Status
from tuitune.model.events import SlotInfo
from tuitune.workers.jobs import Job, Prepared, Recipe, Result, Task
from tuitune.workers.session import Session


class CompileSlot:
    def __init__(self, host: Host, name: str) -> None:
        self.info = SlotInfo(name, "compile")
        self._host = host
        self._session = Session("compile", host.cores.compile_cores)
        self._builder = Builder(self._session, host.cache, host.shared_builds, host.proof, host.require_own_result)
        host.compilers.append(self._session)

    async def prepare(self, recipe: Recipe) -> Prepared:
        return Prepared(self._host.facts()) if self._host.no_compiler else await self._start(recipe)

    async def _start(self, recipe: Recipe) -> Prepared:
        host, session = self._host, self._session
        with host.neighbours.compiling():
            await host.start(session, recipe)
        if host.toolchain is None or (host.toolchain.recipe, host.toolchain.facts) != (recipe, session.facts):
            host.toolchain = Toolchain(recipe, session.facts)
        return Prepared(host.facts() | session.facts, host.toolchain.digest)

    async def run(self, job: Job) -> Result:
        host = self._host
        if host.no_compiler and job.task is not Task.BUILD:
            return Result(status=Status.RUN_ERROR, summary=host.no_compiler)
        if host.no_compiler and (built := await asyncio.to_thread(as_it_was_built, job, host.work_dir / job.folder)):
            return built
        with host.neighbours.compiling():
            return await self._run(job)

    async def _run(self, job: Job) -> Result:
        if job.task is Task.SANITIZE:
            return await self._host.attend(job, lambda job: sanitize(job, self._host, self._session))
        if job.task is not Task.BUILD:
            return await self._session.run(job, self._host.work_dir / job.folder, logged=False)
        result = await self._host.attend(job, self._build)
        if result.disturbed:
            async with self._host.without_pauses():
                return await self._host.attend(job, self._build)
        return result

    async def close(self) -> None:
        await self._session.close()

    async def _build(self, job: Job) -> Result:
        host = self._host
        await host.await_starts()
        # The cache key needs the toolchain's identity. One worker's answer serves every slot.
        if host.toolchain is None or host.toolchain.recipe != job.recipe:
            await self._start(job.recipe)
        assert host.toolchain is not None
        result = await self._builder.build(job, host.work_dir / job.folder, host.toolchain)
        host.notice(notices.CACHE, host.cache.problem)
        return result
