"""The benchmark table of TVM's Hexagon tests."""

from pathlib import Path

from tuitune.formats.reader import Probe
from tuitune.formats.readers.table import TableReader, header_of
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.headers import Header
from tuitune.formats.tables.roles import choose_roles, choose_time
from tuitune.formats.tables.rows import Chunk
from tuitune.model.imported import ImportedColumns

US_PER_S = 1e6
# A test chooses its columns. The first of these that it has is the time.
TIMINGS = {
    "timings_median_usecs": "time_median_s",
    "timings_mean_usecs": "time_mean_s",
    "timings_min_usecs": "time_min_s",
    "timings_max_usecs": "time_max_s",
    "timings_stddev_usecs": "time_std_s",
}
FILES_COLUMN = "host_files_dir"


class HexagonReader(TableReader):
    source = "hexagon"
    last_resort = False

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        header = header_of(probe) if "usecs" in probe.head.casefold() else None
        return probe.path if header and not TIMINGS.keys().isdisjoint(header.folded) else None

    def converter_for(self, header: Header, sample: list[list[str]]) -> Converter:
        timings = {TIMINGS[name]: header.folded.index(name) for name in TIMINGS if name in header.folded}
        asked = self.options.time_column or next((header.names[place] for place in timings.values()), None)
        roles = choose_roles(header, sample, *choose_time(header, sample, asked))
        roles.params = {
            name: place for name, place in roles.params.items() if header.folded[place] not in (*TIMINGS, FILES_COLUMN)
        }
        roles.metrics = {name: (place, US_PER_S) for name, place in timings.items() if place != roles.time} | {
            name: metric
            for name, metric in roles.metrics.items()
            if header.folded[metric[0]] not in (*TIMINGS, FILES_COLUMN)
        }
        return Converter(header, roles, sample)

    def columns_of(self, converter: Converter, chunk: Chunk) -> ImportedColumns:
        columns = converter.convert(chunk)
        if FILES_COLUMN in converter.header.folded:
            folders = map(str.strip, chunk.columns[converter.header.folded.index(FILES_COLUMN)])
            columns.files = [[self.path.parent / folder] if folder else [] for folder in folders]
        return columns
