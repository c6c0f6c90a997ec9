"""The CSV of Triton's `perf_report`: a row for each problem, and a column for each provider that was timed on it."""

import re
from dataclasses import dataclass
from pathlib import Path

from tuitune.formats.headers import STATISTIC_WORDS, Header, Name, fold, is_measure
from tuitune.formats.limits import ContentError
from tuitune.formats.reader import Probe
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.numbers import rough_number
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import Chunk, split_rows
from tuitune.formats.values import per_second
from tuitune.model.objective import certain_direction, split_objective

_JUDGED_CHARS = 1 << 15
_CELL = re.compile(r"-?\d+[.,](\d+)|inf|nan|")
_ROUND = re.compile(r"[^.,]+(?:[.,](?:0+|\d\d0000+))?")
_PROVIDER = re.compile(r"triton|torch|cublas|rocblas|cudnn|cuda|cutlass|flash|liger|naive|helion", re.IGNORECASE)
# Newer releases put the plot's y label after each provider.
_LABELLED = re.compile(r"(.+?) \(((?:[^()]|\([^()]*\))*)\)")
# The column that `diff_col` adds: the difference between two providers.
_DIFFERENCE = "diff"
_ASK = (
    "The file does not say what its cells are. Name them with --objective, as in tflops:max for a rate "
    "or time_ms for a time."
)


@dataclass(frozen=True)
class _Layout:
    problem_count: int
    providers: dict[int, str]
    label: str


def _layout_of(header: Header, head: str) -> _Layout | None:
    """Returns which columns are problems and which are providers, or None if this is another kind of table.

    `perf_report` is recognised by giving every number the same count of decimals, even a problem's size.
    """
    text = head[header.end : header.end + _JUDGED_CHARS]
    try:
        chunk = split_rows(text[: text.rfind("\n") + 1], header)
    except ContentError:
        return None
    columns = [[cell.strip() for cell in cells] for cells in chunk.columns]
    names = [name for name in header.names if name and fold(name) != _DIFFERENCE]
    if len(names) < 2:
        return None
    labelled = [_LABELLED.fullmatch(name) for name in names]
    label = labelled[-1][2] if labelled[-1] else None
    has_label = [bool(found and found[2] == label) for found in labelled]
    # A provider's own name may end in brackets, as in "Torch (jit)".
    if sum(has_label) > 1 or (label is not None and (per_second(label) or is_measure(label) or Name.of(label).is_time)):
        count = has_label.index(True)
        providers = {place: found[1] for place, found in enumerate(labelled) if found and has_label[place]}
    else:
        measured = (at for at in range(1, len(names)) if _PROVIDER.search(names[at]) or not _is_round(columns[at]))
        count, label = next(measured, len(names) - 1), ""
        providers = dict(list(enumerate(names))[count:])
    if not count or count + len(providers) != len(names) or not columns[0] or names != header.names[: len(names)]:
        return None
    is_known = bool(_PROVIDER.search(" ".join(providers.values())))
    # If any problem column holds text, the other problem columns stay integers.
    cells = [_CELL.fullmatch(cell) for cells in columns[count if is_known else 0 :] for cell in set(cells)]
    if not all(cells) or len({len(cell[1]) for cell in cells if cell and cell[1]}) != 1:
        return None
    measures = [name for name in providers.values() if _names_a_figure(name)]
    is_plain = any(not _PROVIDER.search(name) for name in measures) or any(map(_names_a_figure, names[:count]))
    return None if is_plain else _Layout(count, providers, label or "")


def _is_round(cells: list[str]) -> bool:
    """Whether a column looks like a setting: whole numbers, or fractions such as 0.250000.

    A column of only zeros does not count, because it is a provider that never ran.
    """
    return any(map(rough_number, cells)) and all(map(_ROUND.fullmatch, cells))


def _names_a_figure(name: str) -> bool:
    parsed = Name.of(name)
    return is_measure(name) or parsed.is_time or parsed.says_time or not STATISTIC_WORDS.isdisjoint(parsed.stem)


class TritonReportReader(CsvReader):
    source = "triton_report"
    appended = False

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        if not probe.has_table_suffix or not probe.has_columns() or probe.header is None:
            return None
        if (layout := _layout_of(probe.header, probe.head)) is None:
            return None
        if _PROVIDER.search(" ".join(layout.providers.values())) or probe.path.with_name("results.html").exists():
            return probe.path
        # Any table of rounded numbers has this layout. If the user names one of its columns, it is a plain table.
        asked = [split_objective(probe.options.objective or "")[0], (probe.options.time_column or "").partition(":")[0]]
        is_plain = any(fold(name) in probe.header.folded for name in asked if name)
        return probe.path if probe.named and not is_plain and len(layout.providers) > 1 else None

    def header_of(self, head: str) -> Header | None:
        if (header := super().header_of(head)) is not None:
            if (layout := _layout_of(header, head)) is None:
                raise ContentError("no longer a table of problems and providers, as perf_report writes it")
            self._layout = layout
        return header

    def names_of(self, header: Header) -> list[str]:
        column, _, unit = (self.options.time_column or "").partition(":")
        asked = f"{column}_{unit}" if unit else column or split_objective(self.options.objective or "")[0]
        label = self._layout.label
        # The user's name for the cells is ignored if it calls a time a rate, or a rate a time.
        agrees = asked and (not label or Name.of(asked).is_time == Name.of(label).is_time)
        return [*header.names[: self._layout.problem_count], "provider", asked if agrees else label or "value"]

    def cells_of(self, header: Header, chunk: Chunk) -> Chunk:
        providers, rows = self._layout.providers, range(len(chunk.records))
        problems = [
            [re.sub(r"[.,]0+$", "", cell.strip()) for cell in cells for _ in providers]
            for cells in chunk.columns[: self._layout.problem_count]
        ]
        figures = [chunk.columns[place][row] for row in rows for place in providers]
        records = [record for record in chunk.records for _ in providers]
        return Chunk([*problems, [*providers.values()] * len(rows), figures], records)

    def roles_of(self, header: Header, sample: Sample) -> Roles:
        *problems, provider, figure = range(len(header.names))
        name, label = header.names[figure], self._layout.label
        roles = Roles(None, None, {"provider": provider}, {header.names[place]: place for place in problems})
        if Name.of(name).is_time:
            roles.time, roles.time_per_second = figure, Name.of(label or name).per_second
        else:
            roles.metrics[name] = (figure, 1.0)
            roles.objective, roles.direction = name, certain_direction(name)
            roles.unranked = "" if label or self.options.objective else _ASK
        return roles
