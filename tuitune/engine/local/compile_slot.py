"""A slot that builds candidates on this machine."""

from tuitune.engine.local import builds
from tuitune.engine.local.host import Host
from tuitune.model.events import SlotInfo
from tuitune.store.hashing import hash_of
from tuitune.workers.jobs import Job, Prepared, Recipe, Result
from tuitune.workers.session import Session


class CompileSlot:
    def __init__(self, host: Host, name: str) -> None:
        self.info = SlotInfo(name, "compile")
        self._host = host
        self._session = Session("compile", host.cores.compile_cores)
        host.compilers.append(self._session)

    async def prepare(self, recipe: Recipe) -> Prepared:
        await self._host.start(self._session, recipe)
        self._host.toolchain = recipe, hash_of(self._session.facts)
        return Prepared(self._host.facts() | self._session.facts, self._host.toolchain[1])

    async def run(self, job: Job) -> Result:
        host = self._host
        await host.await_starts()
        # The cache's key needs the toolchain, which one worker can tell for all.
        if host.toolchain is None or host.toolchain[0] != job.recipe:
            await self.prepare(job.recipe)
        assert host.toolchain is not None
        directory = host.work_dir / job.folder
        result = await builds.build(job, directory, self._session, host.toolchain[1], host.cache, host.proof)
        host.notice("cache", host.cache.problem)
        return host.blame_disk(result)

    async def close(self) -> None:
        await self._session.close()
