"""Two candidates side by side, and what differs between them."""

from types import MappingProxyType

from tuitune.analysis.explanation import Explanation, explain
from tuitune.model.candidate import Status
from tuitune.query.fields import fields_of
from tuitune.report.explanation_text import MAX_PROSE_WIDTH, loop_lines, remark_lines, summary_sentences
from tuitune.sources.source import Source
from tuitune.ui.config.keys import Action
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import PacedPage
from tuitune.ui.widgets.lines import Line, in_two_columns, left_aligned, piece, wrapped
from tuitune.ui.widgets.samples import sample_lines
from tuitune.ui.widgets.traces import cause_lines

MAX_SIDE_WIDTH = 60


class SideBySide(PacedPage):
    label_width = 18
    note_width = 9

    @property
    def side_width(self) -> int:
        return min(max((self._width - self.label_width - self.note_width - 1) // 2, 8), MAX_SIDE_WIDTH)

    def text_to_copy(self) -> tuple[str, str]:
        return self.plain_text(), "the comparison"

    def pair(self, label: str, first: str, second: str, note: str = "") -> Line:
        """Returns a line with a label and both sides' values, dimmed if they are equal."""
        palette = self.palette
        sides = "".join(left_aligned(piece(text).text, self.side_width - 1) + " " for text in (first, second))
        name = piece(f" {left_aligned(piece(label).text, self.label_width - 1)} ", palette.dim)
        return [name, piece(sides, palette.dim if first == second else palette.bold), piece(note, palette.accent)]


class CandidatesPage(SideBySide):
    footer = (Action.BACK, Action.DOWN, Action.UP, Action.PROFILE, Action.FILTER, Action.COPY)
    footer_words = MappingProxyType({Action.FILTER: "search"})

    def __init__(self, settings: Settings, source: Source, first: int, second: int) -> None:
        super().__init__(settings)
        self._source, self._table, self._rows = source, source.table, (first, second)

    def on_mount(self) -> None:
        self.post_message(self.NeedsProfiles())

    def chosen_rows(self) -> list[int]:
        return list(self._rows) if self._source.table is self._table else []

    def inputs(self) -> tuple[int, object]:
        return self._table.version, None

    def build(self) -> list[Line]:
        one, other = [list(self._source.profiles_of(row).values()) for row in self.chosen_rows()] or ([], [])
        found, width = explain(self._table, self._rows, (one, other)), self._width
        lead, *rest = summary_sentences(self._table, found)
        lines = wrapped(lead, min(width, MAX_PROSE_WIDTH), self.palette.bold)
        lines += [line for text in rest for line in wrapped(text, min(width, MAX_PROSE_WIDTH))]
        return [
            *lines,
            *self._machine_code(found),
            self.divider("figures", width),
            *self._figures(),
            *self._notes(found),
        ]

    def _machine_code(self, found: Explanation) -> list[Line]:
        lines, width, palette = [], self._width, self.palette
        if remarks := remark_lines(found):
            lines.append(self.divider("the compiler's remarks that differ", width))
        for text in remarks:
            is_place = not text.startswith(" ")
            lines += wrapped(text.strip(), width, palette.accent if is_place else None, indent=1 if is_place else 3)
        if loops := loop_lines(found, width - 1):
            lines += [self.divider("hot loops", width), [piece(f" {loops[0]}", palette.accent)]]
        return lines + [[piece(f" {text}")] for text in loops[1:]]

    def _notes(self, found: Explanation) -> list[Line]:
        notes = [*found.notes, *self._table.facts.hints.values()]
        lines = [line for text in notes for line in wrapped(text, self._width, self.palette.dim)]
        return [self.divider("notes", self._width), *lines] if lines else []

    def _figures(self) -> list[Line]:
        table, (first, second) = self._table, self._rows
        lines = [
            self.pair("", f"#{first}", f"#{second}"),
            self.pair("status", table.status_of(first), table.status_of(second)),
        ]
        fields = [field for field in fields_of(table).values() if field.name not in ("id", "status", "workload")]
        for field in sorted(fields, key=lambda field: field.kind not in ("workload", "param")):
            one, other = field.values()[[first, second]]
            is_figure = field.kind in ("time", "metric") and one > 0 and other > 0 and one != other
            if field.format(one) or field.format(other):
                lines.append(
                    self.pair(
                        field.label,
                        field.format(one),
                        field.format(other),
                        f"{(other - one) / abs(one):+.1%}" if is_figure else "",
                    )
                )
        half = self._width // 2
        left, right = self._trace_or_samples(first, half), self._trace_or_samples(second, half)
        return [*lines, [], *in_two_columns(left, right, half)]

    def _trace_or_samples(self, row: int, width: int) -> list[Line]:
        if (error := self._table.errors[row]) and self._table.status_of(row) is not Status.OK:
            return [self.divider(f"#{row}'s trace", width - 1), *cause_lines(error, self.palette, width, 12)]
        samples_s = self._source.samples_of(row) if self._source.table is self._table else []
        return (
            [self.divider(f"#{row}'s samples", width - 1), *sample_lines(samples_s, self.palette, width, 4)]
            if samples_s[1:]
            else []
        )
