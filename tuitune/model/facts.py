"""What a run's events say about the run as a whole, as opposed to its rows."""

import msgspec

from tuitune.model import events
from tuitune.model.candidate import Lane, Purpose, RunState
from tuitune.model.provenance import Provenance
from tuitune.model.verdict import Outcome, Verdict

# The lanes view draws only recent work, so older spans are dropped.
MAX_SPANS = 4000
# The most probes kept for one candidate on one device.
MAX_PROBES = 200


class Span(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One job on one slot."""

    slot: str
    lane: Lane
    id: int
    started_at: float
    ended_at: float
    failed: bool
    waiting: int
    purpose: Purpose


class ProfileTaken(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a table keeps of a `Profiled` event. The rest stays in the journal, at `offset`."""

    measurement: int
    in_depth: bool
    metrics: dict[str, float]
    offset: int


class Facts(msgspec.Struct):
    about: events.Described = msgspec.field(default_factory=lambda: events.Described(name=""))
    provenance: Provenance = msgspec.field(default_factory=Provenance)
    # Every name that the study has ever given a derived metric.
    derived_names: set[str] = set()
    result_count: int = 0
    # Where the journal holds the latest `Outdated`.
    outdated_offset: int = 0
    environment: dict[str, str] = {}
    state: RunState = "finished"
    runner_pid: int | None = None
    host: str = ""
    error: str = ""
    # The run was `--compile-only`, and has built everything.
    compiled: bool = False
    last_at: float = 0.0
    # Time in the `running` state up to `running_since`, over all runners.
    ran_s: float = 0.0
    running_since: float | None = None
    slots: list[events.SlotInfo] = []
    jobs: dict[str, events.Started] = {}
    spans: list[Span] = []
    busy_s: dict[str, float] = {}
    notices: dict[str, events.Noticed] = {}
    # By topic. Hints suggest further options, and are not shown as warnings.
    hints: dict[str, str] = {}
    # The latest by candidate and profiler, and every metric that a profiler has given.
    profiles: dict[int, dict[str, ProfileTaken]] = {}
    profile_metrics: set[str] = set()
    # By workload, candidate and device: the values that probes gave.
    probes: dict[int, dict[int, dict[str, list[float]]]] = {}
    rounds: dict[int, events.RoundEnded] = {}
    outcomes: dict[int, Outcome] = {}
    # Outcomes that were replaced. One may hold again when an edit is undone.
    earlier_outcomes: dict[int, list[Outcome]] = {}
    # By workload, the verdicts that named a best just before rows last turned stale.
    verdicts_before_edit: dict[int, Verdict] = {}
    # Workloads whose rows changed after their outcome.
    reopened: set[int] = set()
    # The latest for each workload.
    finalized: dict[int, events.Finalized] = {}
    # By the digest that was compared against, and then by the other.
    comparisons: dict[str, dict[str, events.OutputsCompared]] = {}
    # Timeouts that a re-run set, by candidate.
    timeouts_s: dict[int, float] = {}
    # The candidates whose latest re-run asked for the sanitizers.
    to_sanitize: set[int] = set()

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "paused")

    @property
    def state_name(self) -> str:
        """The state to show. A `--compile-only` run that has built everything is not called interrupted."""
        return "compiled" if self.compiled else self.state

    @property
    def warnings(self) -> list[str]:
        return [*filter(None, [self.about.unranked]), *(notice.text for notice in self.notices.values())]

    def elapsed_s(self, now: float) -> float:
        return self.ran_s + (max(now - self.running_since, 0.0) if self.running_since is not None else 0.0)

    def change_state(self, event: events.StateChanged) -> None:
        if self.running_since is not None:
            # A runner that was killed wrote no end: its time stops at its last event.
            same_runner = event.runner_pid in (None, self.runner_pid)
            self.ran_s = self.elapsed_s(event.at if same_runner else self.last_at)
        # The system clock may have been set back since the last runner.
        is_new_runner = event.runner_pid not in (None, self.runner_pid)
        if event.runner_pid != self.runner_pid or event.runner_pid is None:
            self.jobs.clear()
        self.running_since = event.at if event.state == "running" and event.at else None
        self.state, self.runner_pid, self.error = event.state, event.runner_pid, event.error
        self.host, self.compiled = event.host or self.host, event.compiled
        self.last_at = event.at if is_new_runner and event.at else max(self.last_at, event.at)

    def end_job(self, slot: str, at: float, failed: bool = False) -> None:
        if (job := self.jobs.pop(slot, None)) is None:
            return
        self.last_at = at
        self.busy_s[job.lane] = self.busy_s.get(job.lane, 0.0) + at - job.at
        self.spans.append(Span(slot, job.lane, job.id, job.at, at, failed, job.waiting, job.purpose))
        if len(self.spans) > MAX_SPANS:
            del self.spans[: MAX_SPANS // 4]

    def end_job_of(self, candidate_id: int, at: float, failed: bool = False) -> None:
        for slot, job in self.jobs.items():
            if job.id == candidate_id and not job.purpose:
                self.end_job(slot, at, failed)
                return

    def record_probe(self, workload: int, event: events.Probed) -> None:
        values = self.probes.setdefault(workload, {}).setdefault(event.id, {}).setdefault(event.device, [])
        values.append(event.value)
        if len(values) > MAX_PROBES:
            # Thinned, so that they still span the whole run.
            del values[1::2]
