"""The runner's connection to one host.

Calls use `Client.run`, which Dask delivers to the named worker exactly once. A Dask task would be retried on another
worker if its own died, and could not be cancelled once it had started.
"""

import asyncio
import contextlib
import hashlib
import pickle
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from distributed import Client

from tuitune.engine.cluster.messages import CHUNK_BYTES, Gone, Offer, Refusal, Terms
from tuitune.engine.cluster.worker import answer
from tuitune.engine.slots.slot import SlotLostError, SlotRefusedError
from tuitune.model.errors import RunError
from tuitune.store.files import replacing
from tuitune.store.hashing import HASH_CHARS

FILES_AT_ONCE = 4
# How long the runner waits for a host to confirm that its processes have ended.
FAREWELL_S = 10.0


class HostError(Exception):
    """The host is reachable, but cannot do this run's work."""


class FileChangedError(Exception):
    """A file's content no longer matches its hash."""


class Link:
    def __init__(self, client: Client, address: str, offer: Offer, label: str, terms: Terms) -> None:
        self.address = address
        self.offer = offer
        # The host's name in this run, chosen so that its slot names differ from every other worker's.
        self.label = label
        self.terms = terms
        self.is_joined = False
        self._client = client
        # Set once the host is unreachable, to the error that every call then raises.
        self._broken: asyncio.Future[SlotLostError | RunError] = asyncio.get_running_loop().create_future()
        self._sent: dict[str, asyncio.Task[None] | None] = {}
        self._sending = asyncio.Semaphore(FILES_AT_ONCE)
        self._door = asyncio.Lock()
        self._jobs_in_hand = 0
        self._idle = asyncio.Event()

    @property
    def is_broken(self) -> bool:
        return self._broken.done()

    def break_off(self, error: RunError | None = None) -> None:
        if not self._broken.done():
            self._broken.set_result(error or SlotLostError(self.label))

    async def call(self, method: str, *arguments: object) -> Any:
        """Calls a method of the `HostedRun`. Raises SlotLostError, HostError, or RunError for a lost scheduler."""
        if not self.is_broken:
            calling = asyncio.ensure_future(self._call(method, arguments))
            try:
                both: list[asyncio.Future[Any]] = [calling, self._broken]
                await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
                if calling.done() and not isinstance(reply := calling.result(), Gone):
                    if isinstance(reply, Refusal):
                        raise HostError(reply.reason)
                    return reply
            finally:
                calling.cancel()
            self.break_off()
        error = self._broken.result()
        raise type(error)(*error.args)

    async def tell(self, method: str, *arguments: object) -> None:
        """As `call`, but ignores failures. It is for clean-up, which an unreachable host does by itself."""
        with contextlib.suppress(SlotLostError, RunError, HostError, TimeoutError):
            await asyncio.wait_for(self.call(method, *arguments), FAREWELL_S)

    @contextlib.asynccontextmanager
    async def turn(self, alone: bool) -> AsyncIterator[None]:
        """Holds the host for one job. With `alone`, it waits for the host's other jobs to end, and blocks new ones."""
        async with contextlib.AsyncExitStack() as door:
            await door.enter_async_context(self._door)
            while alone and self._jobs_in_hand:
                self._idle.clear()
                await self._idle.wait()
            if not alone:
                await door.aclose()
            if self.is_broken:
                raise SlotRefusedError(self.label)
            self._jobs_in_hand += 1
            try:
                yield
            finally:
                self._jobs_in_hand -= 1
                self._idle.set()

    def note_held(self, digest: str) -> None:
        self._sent.setdefault(digest, None)

    async def send(self, paths: dict[str, Path]) -> None:
        """Sends the files that the host does not have yet. `paths` is keyed by hash."""
        for digest, path in paths.items():
            if digest not in self._sent:
                self._sent[digest] = task = asyncio.create_task(self._send(digest, path))
                # Retrieve the error, so that asyncio does not log it if no job is waiting any more.
                task.add_done_callback(lambda task: task.cancelled() or task.exception())
        for task in [each for digest in paths if (each := self._sent[digest])]:
            await asyncio.shield(task)

    async def fetch(self, digest: str, target: Path) -> None:
        with replacing(target, "wb") as file:
            while file.write(await self.call("get", digest, file.tell())) == CHUNK_BYTES:
                pass

    async def _send(self, digest: str, path: Path) -> None:
        seen, offset, is_last = hashlib.sha256(), 0, False
        try:
            async with self._sending:
                with path.open("rb") as file:
                    while not is_last:
                        seen.update(data := await asyncio.to_thread(file.read, CHUNK_BYTES))
                        is_last = len(data) < CHUNK_BYTES
                        if is_last and seen.hexdigest()[:HASH_CHARS] != digest:
                            raise FileChangedError(path)
                        await self.call("put", digest, offset, data, is_last)
                        offset += len(data)
        except BaseException as error:
            del self._sent[digest]
            if isinstance(error, FileNotFoundError):
                raise FileChangedError(path) from error
            raise
        self._sent[digest] = None

    async def _call(self, method: str, arguments: tuple[object, ...]) -> object:
        try:
            replies = await self._client.run(
                answer, self.terms.visit, method, arguments, workers=[self.address], on_error="return"
            )
        except OSError:
            self.break_off(scheduler_lost())
            return Gone()
        if isinstance(reply := replies[self.address], OSError):
            return Gone()
        if isinstance(reply, Exception):
            return Refusal(f"tuitune itself failed: {reply!r}")
        return pickle.loads(reply)


def scheduler_lost() -> RunError:
    return RunError(
        "the connection to the scheduler was lost. A run resumes on a cluster with --cluster ADDRESS, "
        "and on this machine without it."
    )
