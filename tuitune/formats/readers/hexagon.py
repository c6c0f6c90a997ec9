"""The benchmark table of TVM's Hexagon tests."""

from pathlib import Path

from tuitune.formats.headers import Header
from tuitune.formats.reader import Probe
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.guess import choose_roles
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.times import choose_time
from tuitune.formats.values import US_PER_S

# Each test chooses which columns it writes. The first of these that is present is the time.
TIMINGS = {
    "timings_median_usecs": "time_median_s",
    "timings_mean_usecs": "time_mean_s",
    "timings_min_usecs": "time_min_s",
    "timings_max_usecs": "time_max_s",
    "timings_stddev_usecs": "time_std_s",
}
FILES_COLUMNS = ("host_files_dir_path", "host_files_dir")
# For each of TVM's own tests: a column that identifies the test, and the columns that are its workload.
PROBLEMS = {
    "num_vectors_per_tensor": "dtype num_vectors_per_tensor",
    "io_tensor_mem_scope": "dtype n h w c n_batch height width channel kernel stride dilation padding",
}


class _Converter(Converter):
    has_tuples = True


class HexagonReader(CsvReader):
    source = "hexagon"
    converter_type = _Converter

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        return probe.path if any(map(probe.has_columns, TIMINGS)) else None

    def roles_of(self, header: Header, sample: Sample) -> Roles:
        timings = {TIMINGS[name]: header.folded.index(name) for name in TIMINGS if name in header.folded}
        asked = self.options.time_column or next((header.names[place] for place in timings.values()), None)
        roles = choose_roles(header, sample, *choose_time(header, sample, asked))
        problem = " ".join(names for mark, names in PROBLEMS.items() if mark in header.folded).split()
        for place, name in enumerate(header.folded):
            if place != roles.time and name in (*TIMINGS, *FILES_COLUMNS, *problem):
                roles.release(place)
                if name in TIMINGS:
                    roles.metrics[TIMINGS[name]] = (place, US_PER_S)
                elif name in FILES_COLUMNS:
                    roles.files.append(place)
                else:
                    roles.workload[header.names[place]] = place
        return roles
