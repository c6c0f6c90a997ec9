"""A timeline of each slot, the queues' depths, and the run's bottleneck."""

import time
from types import MappingProxyType

from rich.segment import Segment

from tuitune.analysis.lane_use import LaneUse, lane_use
from tuitune.model.events import SlotInfo
from tuitune.model.facts import Span
from tuitune.model.text import count_of, format_duration
from tuitune.query.selection import Selection
from tuitune.report.bottleneck import bottleneck_in_words
from tuitune.ui.config.keys import Action
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import PacedPage
from tuitune.ui.widgets.lines import Line, columns_of, left_aligned, piece, wrapped

FIGURES_WIDTH = 18
MAX_NAME_WIDTH = 28


class LanesPage(PacedPage):
    footer = (Action.MORE_SLOTS, Action.FEWER_SLOTS, Action.PAUSE, Action.STOP, Action.RESUME, Action.NEXT_VIEW)
    footer_words = MappingProxyType({Action.MORE_SLOTS: "more", Action.FEWER_SLOTS: "fewer"})
    is_searchable = False

    def __init__(self, settings: Settings, selection: Selection) -> None:
        super().__init__(settings)
        self.selection = selection

    def inputs(self) -> tuple[int, object]:
        table = self.selection.table
        moment = int(time.monotonic() * 2) if table.facts.jobs else 0
        return table.version + moment, (self.size.height, self.selection.choices)

    def build(self) -> list[Line]:
        facts, palette, width = self.selection.table.facts, self.palette, self._width
        if facts.about.source != "tuitune":
            return [[], *wrapped(f"{facts.about.source} does not record where its time went.", width, palette.dim, 2)]
        use = lane_use(facts, self.selection.table.now())
        slots = {span.slot: SlotInfo(span.slot, span.lane) for span in use.spans} | {
            slot.name: slot for slot in facts.slots
        }
        name_width = min(max(map(len, [*slots, "queue"])) + 3, MAX_NAME_WIDTH)
        cells = max(width - name_width - FIGURES_WIDTH, 4)
        queue_height = min(max((self.size.height - len(slots) - 10) // 3, 1), 8)
        finding, stop, remedy = bottleneck_in_words(facts, use).partition(". ")
        lines = wrapped(finding + stop, width, palette.bold) + (wrapped(remedy, width) if remedy else [])
        for lane, share in use.busy_by_lane.items():
            own = sorted(
                (slot for slot in slots.values() if slot.lane == lane),
                key=lambda slot: (slot.host, len(slot.name), slot.name),
            )
            if not own:
                continue
            present = count_of(sum(slot.lane == lane for slot in facts.slots), "slot")
            # The slots' shares include the time that a compile is paused and the lane's does not, so say so.
            held = ", apart from pauses" * (lane == "compile" and facts.environment.get("isolation") == "pause")
            lines += [[], self.divider(f"{lane} · {present}", width, f"{share:.0%} busy in the sweep{held}")]
            for index, slot in enumerate(own):
                if slot.host and (index == 0 or own[index - 1].host != slot.host):
                    lines.append([piece(f" host {slot.host}", palette.accent)])
                job = facts.jobs.get(slot.name)
                now = f"● #{job.id}" if job else "" if slot in facts.slots else "gone"
                lines.append(
                    [
                        piece(left_aligned(piece(f"  {slot.name}").text, name_width)),
                        *self._timeline([span for span in use.spans if span.slot == slot.name], use, cells),
                        piece(f" {use.busy_by_slot.get(slot.name, 0):>4.0%} ", palette.dim),
                        piece(now, palette.active),
                    ]
                )
            lines += self._queue(
                [span for span in use.spans if span.lane == lane], use, name_width, cells, queue_height
            )
        end = format_duration(use.length_s)
        legend = [
            piece("█ job  ", palette.active),
            piece("× failed  ", palette.failed),
            piece("▒ finals, drift or profile", palette.accent),
        ]
        return [
            *lines,
            [piece(" " * name_width + "0:00".ljust(cells - len(end)) + end, palette.dim)],
            [piece(" " * name_width), *legend],
        ]

    def _timeline(self, spans: list[Span], use: LaneUse, cells: int) -> Line:
        palette, cell_s = self.palette, use.length_s / cells
        busy_s = [[0.0, 0.0, 0.0] for _ in range(cells)]
        for span in spans:
            for cell in range(max(int(span.started_at / cell_s), 0), min(int(span.ended_at / cell_s) + 1, cells)):
                overlap_s = min(span.ended_at, (cell + 1) * cell_s) - max(span.started_at, cell * cell_s)
                busy_s[cell][1 if span.failed else 2 if span.purpose else 0] += overlap_s
        marks = [("█", palette.active), ("×", palette.failed), ("▒", palette.accent)]
        line = []
        for kinds in busy_s:
            symbol, style = marks[kinds.index(max(kinds))] if sum(kinds) > 0 else ("·", palette.rule)
            line.append(Segment(columns_of([sum(kinds) / cell_s * 0.88])[0] if symbol == "█" else symbol, style))
        return list(Segment.simplify(line))

    def _queue(self, spans: list[Span], use: LaneUse, name_width: int, cells: int, height: int) -> list[Line]:
        depths = [0] * cells
        for span in spans:
            for cell in range(
                max(int(span.started_at / use.length_s * cells), 0),
                min(int(span.ended_at / use.length_s * cells) + 1, cells),
            ):
                depths[cell] = max(depths[cell], span.waiting)
        deepest = f" up to {max(depths):,}" if any(depths) else " empty"
        rows = columns_of([depth / (max(depths) or 1) for depth in depths], min(height, max(depths) // 4 + 1))
        return [
            [
                piece(
                    left_aligned("  queue" * (y == 0), name_width) + row + deepest * (y == 0),
                    self.palette.dim,
                )
            ]
            for y, row in enumerate(rows)
        ]
