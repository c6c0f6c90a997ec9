"""Reads tuitune's JSON export. The result has the same best as the exported run, or none if that had none."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from tuitune.formats import values
from tuitune.formats.exports.to_json import SCHEMA
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.limits import ContentError
from tuitune.formats.reader import Probe
from tuitune.formats.readers.kernel_tuner import described
from tuitune.formats.readers.t4 import stated_direction
from tuitune.formats.tables.export_notes import SETTLE
from tuitune.model.candidate import Failure, RunState, Status
from tuitune.model.events import Decided, Environment, Method, Noticed
from tuitune.model.imported import Imported, ReaderUpdate
from tuitune.model.verdict import IN_DOUBT, Outcome, Verdict


class _Finals(msgspec.Struct):
    """The facts about one workload's finals that `compare` needs."""

    best: int | None
    noise: float | None
    drift: tuple[float, float] | None


class JsonExportReader(JsonReader):
    source = "export"
    results_keys = ("candidates",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        return probe.path if probe.is_own_json else None

    def can_convert(self, members: dict[str, Any]) -> bool:
        return {"schema", "run", "verdicts"} <= members.keys()

    def start(self) -> None:
        super().start()
        # Maps a candidate's id to its row and its workload's index.
        self._places: dict[int, tuple[int, int]] = {}
        self._workloads: dict[str, int] = {}
        self._devices: set[str | None] = set()

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        if values.number(members["schema"]) != SCHEMA:
            raise ContentError(f"the export has schema {members['schema']!r:.20}, and this tuitune reads {SCHEMA}")
        run = self._run = members["run"]
        self._verdicts = msgspec.convert(members["verdicts"], list[Verdict], strict=False)
        about = described(run["name"], run["objective"], self.options, stated_direction(run, run["objective"]))
        # Release 0.1.0 wrote no reason.
        kinds = [f"A verdict was {verdict.kind}." for verdict in self._verdicts if verdict.kind in IN_DOUBT]
        if reason := run.get("unranked", "".join(kinds[:1])):
            about.unranked = SETTLE.format(values.text(reason))
        about.exported_method = msgspec.convert(run.get("method"), Method | None, strict=False)
        self._finals = {one.best: one for one in msgspec.convert(run.get("finals", []), list[_Finals], strict=False)}
        yield about
        yield Environment(values.facts(run["environment"]))
        notices = [notice for notice in run["notices"] if notice != reason]
        yield from (Noticed(f"saved {place}", values.text(notice)) for place, notice in enumerate(notices))

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        row = Imported(values.flat(result["params"], values.exported), Status(result["status"]), record=record)
        row.workload = values.workload(result["workload"], values.scalar)
        row.time_s, row.metrics = values.number(result["time_s"]), values.numbers(result["metrics"])
        row.checked, row.baseline, row.stale = (
            bool(values.flag(result[key])) for key in ("checked", "baseline", "stale")
        )
        row.name, row.device = result.get("name"), result["device"] and values.text(result["device"])
        row.key, row.duplicate_of = str(result["id"]), str(result["duplicate_of"])
        if error := result["error"]:
            row.error = Failure(*(values.text(error.get(key, "")) for key in ("stage", "summary", "trace")))
        workload = self._workloads.setdefault(repr(row.workload), len(self._workloads))
        self._places.setdefault(int(result["id"]), (len(self._places), workload))
        self._devices.add(row.device)
        yield row

    def read_on(self) -> Iterator[ReaderUpdate]:
        yield from super().read_on()
        if not (self.options.objective or self.options.workload_columns or self.options.roles):
            yield from filter(None, map(self._decided, self._verdicts))

    def _decided(self, verdict: Verdict) -> Decided | None:
        """Restores an exported verdict, since the rows alone show neither the finals nor how the devices compare."""
        if verdict.best not in self._places or (verdict.kind == "unconfirmed" and len(self._devices - {None}) < 2):
            return None
        best, workload = self._places[verdict.best]
        tied, undecided = (
            [self._places[one][0] for one in ids if one in self._places] for ids in (verdict.tied, verdict.undecided)
        )
        kept = {name: getattr(verdict, name) for name in ("kind", "value", "speedup", "speedup_interval", "rounds")}
        if finals := self._finals.get(verdict.best):
            kept |= {"noise": finals.noise, "drift": finals.drift}
        return Decided(workload, Outcome(best=best, tied=tied, undecided=undecided, measurements=0, **kept))

    def state(self) -> RunState:
        return "finished" if self._run["state"] == "finished" else "interrupted"
