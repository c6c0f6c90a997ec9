"""The pool for a cluster. Its slots are those of the workers that are connected to the scheduler right now."""

import asyncio
import contextlib
import itertools
import os
import platform
import shlex
import uuid
from collections.abc import Collection, Iterator
from importlib.metadata import version

import msgspec
from distributed import Client

from tuitune.engine.cluster.compatibility import MachineKind, choose_kind
from tuitune.engine.cluster.connection import await_scheduler, quieten_dask
from tuitune.engine.cluster.link import FAREWELL_S, HostError, Link, scheduler_lost
from tuitune.engine.cluster.messages import OFFER_KEY, Offer, Terms
from tuitune.engine.cluster.received_builds import ReceivedBuilds
from tuitune.engine.cluster.remote_slot import RemoteSlot
from tuitune.engine.cluster.study_files import StudyFiles
from tuitune.engine.local.cores import usable_cores
from tuitune.engine.local.pool import has_binary
from tuitune.engine.slots.devices import cores_of
from tuitune.engine.slots.slot import PoolListener, SlotLostError
from tuitune.engine.tasks import Tasks
from tuitune.model import notices
from tuitune.model.candidate import Lane, Purpose
from tuitune.model.errors import RunError
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.study.plan import Plan
from tuitune.workers.finalize import run_finalize
from tuitune.workers.jobs import Job, Recipe, Result

ROLL_CALL_S = 0.25
SLOW_JOIN_S = 5.0


class ClusterPool:
    def __init__(self, run: RunDirectory, plan: Plan, settings: RunSettings) -> None:
        assert settings.cluster is not None
        self.received = ReceivedBuilds(run.candidates.resolve())
        self.machines = MachineKind()
        self.slots: dict[str, RemoteSlot] = {}
        self.losses: dict[tuple[str, Lane], int] = {}
        self._address, self._trusted_network = settings.cluster, settings.trusted_network
        self._holder = f"{run.path.resolve()} on {platform.node()} (pid {os.getpid()})"
        self._study = plan.study
        # The workers name the devices. The study's device list only decides between CPU cores and accelerators.
        self._devices = [str(each) for each in plan.study.benchmark.devices or plan.backend.default_devices]
        self._compile_only = settings.compile_only
        self._most_compilers = settings.compile_jobs
        self._version = version("tuitune")
        self._client: Client | None = None
        self._links: dict[str, Link] = {}
        # Why a worker's compile lane or device is not used. The key is its address, and "compile" or the slot's name.
        self._unfit: dict[tuple[str, str], str] = {}
        self._study_files: StudyFiles | None = None
        self._tasks = Tasks(self._fail)
        self._waits: set[str] = set()
        self._closed = False

    async def do_without_compiler(self, recipe: Recipe, read: Collection[str]) -> str:
        """Never runs without a compiler: a cluster waits for a host that has one."""
        return ""

    async def open(self, listener: PoolListener) -> None:
        self._listener = listener
        self._tasks.spawn(self._attend())

    def resize(self, compile_jobs: int) -> None:
        # Asking for every offered slot removes the limit, so that hosts which join later are used too.
        offered = sum(self._fit_part_of(link).compile_jobs for link in self._links.values())
        self._most_compilers = compile_jobs if compile_jobs < offered else None
        if self._client:
            self.arrange()

    async def has_binary(self, job: Job, whole: bool) -> bool:
        if job.purpose is Purpose.FINALIZE:
            return await asyncio.to_thread(has_binary, self.received.folder, job, whole)
        return await asyncio.to_thread(self.received.files_for, job, self.machines) is not None

    async def finalize(self, job: Job) -> Result:
        return await run_finalize(job.command, job, self.received.folder / job.folder, usable_cores())

    async def close(self) -> None:
        self._closed = True
        await self._tasks.close()
        await asyncio.gather(*(link.tell("leave") for link in self._links.values()))
        for topic in list(self._waits):
            self._say_waiting(topic, "")
        if self._client:
            with contextlib.suppress(OSError):
                await asyncio.wait_for(self._client.close(), FAREWELL_S)

    def study_files(self, recipe: Recipe) -> StudyFiles:
        if self._study_files is None or self._study_files.recipe is not recipe:
            self._study_files = StudyFiles(recipe)
        return self._study_files

    def give_up(self, slot: RemoteSlot, reason: str) -> None:
        """Stops using a host's compile lane, or one of its devices.

        Raises RunError if no other is left, since the fault is then likely to be in the study.
        """
        lane, link = slot.info.lane, slot.link
        part = "compile" if lane == "compile" else slot.info.name
        self._unfit[link.address, part] = f"{link.label if lane == 'compile' else part}: {reason}"
        offers = [self._fit_part_of(each) for each in self._links.values() if not each.is_broken]
        if not any(offer.compile_jobs if lane == "compile" else offer.devices for offer in offers):
            raise RunError(f"on {link.label}, {reason}")
        self.arrange()

    def arrange(self) -> None:
        """Adds and removes slots to match the usable hosts, and posts a notice about the hosts that are not used."""
        if self._closed:
            return
        recipe = self._listener.recipe
        offers = {
            link: self._fit_part_of(link) for link in self._links.values() if link.is_joined and not link.is_broken
        }
        names_native = self.study_files(recipe).names_native
        self.machines = machines = choose_kind(list(offers.values()), recipe, names_native, self.machines)
        wanted = {
            f"{link.label}/{name}": (link, lane, name)
            for link, lane, name in self._seats({link: each for link, each in offers.items() if machines.admits(each)})
        }
        for name, slot in list(self.slots.items()):
            if name not in wanted or wanted[name][0] is not slot.link:
                self._listener.slot_removed(self.slots.pop(name))
        for name, seat in wanted.items():
            if name not in self.slots:
                self.slots[name] = RemoteSlot(self, *seat)
                self._listener.slot_added(self.slots[name])
        unlike = [
            f"{link.label} ({machines.kind_of(each)})" for link, each in offers.items() if not machines.admits(each)
        ]
        self._say_waiting(
            "unlike hosts",
            f"Not used: {', '.join(unlike)}. The binaries are built on {machines.kind}, "
            "and run on no other kind. To time on another kind, give one of its workers --compile-jobs too."
            if unlike
            else "",
        )
        unfit = "; ".join(reason for (address, _), reason in self._unfit.items() if address in self._links)
        self._say_waiting("unfit hosts", unfit and f"Not used: {unfit}")

    def _say_what_is_missing(self) -> None:
        needed = {"compile": self._listener.recipe.builds, "benchmark": not self._compile_only}
        options = {"compile": "--compile-jobs N", "benchmark": f"--device {next(iter(self._devices), 'NAME')}"}
        for lane, option in options.items():
            missing = needed[lane] and not any(slot.info.lane == lane for slot in self.slots.values())
            # Do not start reporting a missing slot while a host is joining, since that host may provide it.
            missing &= lane in self._waits or all(link.is_joined for link in self._links.values())
            worker = shlex.join(["tuitune", "worker", self._address, *["--trusted-network"] * self._trusted_network])
            advice = f"Waiting for a {lane} slot. Start one with: {worker} {option}"
            self._say_waiting(lane, advice if missing else "")

    def _fit_part_of(self, link: Link) -> Offer:
        offer, unfit = link.offer, self._unfit
        compiles = self._listener.recipe.builds and (link.address, "compile") not in unfit
        most = min(offer.compile_jobs, self._study.compile.jobs or offer.compile_jobs)
        sorts = {bool(cores_of(each)) for each in self._devices or offer.devices}
        devices = [
            each
            for each in offer.devices
            if bool(cores_of(each)) in sorts and (link.address, f"{link.label}/{each}") not in unfit
        ]
        return msgspec.structs.replace(
            offer, compile_jobs=most * compiles, devices=[] if self._compile_only else devices
        )

    def _seats(self, offers: dict[Link, Offer]) -> Iterator[tuple[Link, Lane, str]]:
        for link, offer in offers.items():
            yield from ((link, "benchmark", device) for device in offer.devices)
        # Take one slot from each host in turn, so that a limit on compile jobs is spread over the hosts.
        compilers = [(number, link) for link, offer in offers.items() for number in range(offer.compile_jobs)]
        for number, link in sorted(compilers, key=lambda each: each[0])[: self._most_compilers]:
            yield link, "compile", f"c{number + 1}"

    async def _attend(self) -> None:
        quieten_dask()
        route = await await_scheduler(
            self._address, self._trusted_network, "client", lambda text: self._say_waiting("scheduler", text)
        )
        self._say_waiting("scheduler", "")
        self._address = route.address
        try:
            # Each running job holds a connection, so Dask's default limit is too low.
            self._client = client = await Client(
                route.address,
                security=route.security,
                asynchronous=True,
                set_as_default=False,
                name="tuitune",
                connection_limit=1 << 16,
            )
        except OSError as error:
            raise scheduler_lost() from error
        client.subscribe_topic(f"{OFFER_KEY}-{client.id}", self._pass_on_notice)
        self._tasks.spawn(self._call_roll(client))
        # Dask would wait for the scheduler to restart, but a new scheduler would not know the hosts.
        stream = client.scheduler_comm
        while not stream.closed():
            await asyncio.sleep(ROLL_CALL_S)
        raise scheduler_lost()

    async def _call_roll(self, client: Client) -> None:
        assert client.scheduler is not None
        while True:
            try:
                workers = (await client.scheduler.identity(n_workers=-1))["workers"]
            except OSError as error:
                raise scheduler_lost() from error
            for address, link in list(self._links.items()):
                if address not in workers or link.is_broken:
                    link.break_off()
                    del self._links[address]
                    self._part_with(link)
            self.arrange()
            others = []
            for address, about in workers.items():
                if OFFER_KEY in about and about[OFFER_KEY]["version"] != self._version:
                    others.append(f"{about[OFFER_KEY]['name']} has {about[OFFER_KEY]['version']}")
                elif OFFER_KEY in about and address not in self._links:
                    self._welcome(client, address, msgspec.convert(about[OFFER_KEY], Offer))
            text = f"Not used: this is tuitune {self._version}, and {', '.join(others)}."
            self._say_waiting("versions", text if others else "")
            self._say_what_is_missing()
            await asyncio.sleep(ROLL_CALL_S)

    def _welcome(self, client: Client, address: str, offer: Offer) -> None:
        def names_of(label: str, offer: Offer) -> set[str]:
            return {f"{label}/{name}" for name in [*offer.devices, *(f"c{n + 1}" for n in range(offer.compile_jobs))]}

        taken = {name for link in self._links.values() for name in names_of(link.label, link.offer)}
        labels = itertools.chain([offer.name], (f"{offer.name}-{number}" for number in itertools.count(2)))
        label = next(label for label in labels if not taken & names_of(label, offer))
        isolation = self._study.benchmark.isolation
        terms = Terms(client.id, uuid.uuid4().hex, self._holder, str(self.received.folder), isolation)
        self._links[address] = Link(client, address, offer, label, terms)
        self._tasks.spawn(self._join(self._links[address]))

    async def _join(self, link: Link) -> None:
        joining = asyncio.ensure_future(link.call("join", link.terms))
        try:
            if not (await asyncio.wait([joining], timeout=SLOW_JOIN_S))[0]:
                text = f"Waiting for {link.label}: the scheduler gets no answer from {link.address}."
                self._say_waiting(f"{link.label}/join", text)
            await joining
        except SlotLostError:
            return
        except HostError as error:
            raise RunError(f"on {link.label}, {error}") from error
        finally:
            joining.cancel()
        self._say_waiting(f"{link.label}/join", "")
        link.is_joined = True
        self.arrange()

    def _part_with(self, link: Link) -> None:
        for topic in [topic for topic in self._waits if topic.startswith(f"{link.label}/")]:
            self._say_waiting(topic, "")
        if link.is_joined:
            self._listener.notice(notices.LOST_HOST, f"{link.label} left during the run. Its jobs were queued again.")

    def _pass_on_notice(self, event: tuple[float, list[str]]) -> None:
        visit, topic, text = event[1]
        for link in self._links.values():
            if link.terms.visit == visit and not self._closed:
                self._say_waiting(f"{link.label}/{topic}", text and f"On {link.label}: {text}")

    def _say_waiting(self, topic: str, text: str) -> None:
        """Sets a notice that lasts only as long as this runner. An empty text clears it."""
        self._waits = self._waits | {topic} if text else self._waits - {topic}
        self._listener.notice(notices.WAIT.about(topic), text)

    def _fail(self, error: BaseException) -> None:
        for link in self._links.values():
            link.break_off(scheduler_lost())
        self._listener.fail(error)
