"""The benchmark table of TVM's Hexagon tests."""

from pathlib import Path

from tuitune.formats.headers import Header
from tuitune.formats.reader import Probe
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.guess import choose_roles
from tuitune.formats.tables.roles import Roles
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.tables.times import choose_time
from tuitune.formats.values import US_PER_S
from tuitune.model.imported import ImportedColumns

# A test chooses its columns. The first of these that it has is the time.
TIMINGS = {
    "timings_median_usecs": "time_median_s",
    "timings_mean_usecs": "time_mean_s",
    "timings_min_usecs": "time_min_s",
    "timings_max_usecs": "time_max_s",
    "timings_stddev_usecs": "time_std_s",
}
FILES_COLUMN = "host_files_dir"


class HexagonReader(CsvReader):
    source = "hexagon"

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        return probe.path if any(map(probe.has_columns, TIMINGS)) else None

    def roles_of(self, header: Header, sample: list[list[str]]) -> Roles:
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
        return roles

    def columns_of(self, converter: Converter, chunk: Chunk) -> ImportedColumns:
        columns = converter.convert(chunk)
        if FILES_COLUMN in converter.header.folded:
            folders = map(str.strip, chunk.columns[converter.header.folded.index(FILES_COLUMN)])
            columns.files = [[self.path.parent / folder] if folder else [] for folder in folders]
        return columns
