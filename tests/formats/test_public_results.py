import gzip
import json
import random
import shutil

import numpy as np
import pytest

from tests.formats.result_files import PUBLIC, candidates, needs_public_files, write
from tuitune.model.candidate import FAILED, Status
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import InputError
from tuitune.sources.opening import open_source, read_table

pytestmark = needs_public_files
EXPECTED = json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.is_dir() else {}
FILES = [path for path in sorted(PUBLIC.rglob("*.*")) if path.suffix in (".json", ".csv", ".gz")]
RESULTS = [path for path in FILES if path.stem not in ("expected", "database_workload", "profile_summary")]
# These state their problems, which the expected figures do not count.
PROBLEMS = {"google_benchmark/scope_numa_memcpy.json": 26, "hexagon/benchmark-results.csv": 3}
# A cut is about where the file ends, so the start of a large one serves.
SAMPLE_BYTES = 200_000


@pytest.mark.parametrize("name", EXPECTED)
def test_gives_the_expected_figures(name):
    expected, table = EXPECTED[name], open_source(PUBLIC / name).table
    counts, times = table.counts(), table.column("time_s")
    assert len(table) == expected["candidates"]
    assert table.having(FAILED).sum() == expected["failed"]
    assert counts[Status.SKIPPED] == expected.get("skipped", 0)
    assert len(table.workloads) == expected.get("workloads", PROBLEMS.get(name, 1))
    assert all(counts[Status(status)] == count for status, count in expected.get("statuses", {}).items())
    best = min((verdict.value for verdict in verdicts(table) if verdict.value is not None), default=None)
    wanted = expected.get("best_score", expected["best_time_s"])
    assert best == (wanted and pytest.approx(wanted, rel=1e-12, abs=0))
    assert np.isnan(times).all() == (expected["best_time_s"] is None)


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: str(path.relative_to(PUBLIC)))
def test_cut_at_random_bytes_gives_a_prefix_or_a_message(path, tmp_path):
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        data = file.read(SAMPLE_BYTES)
    copy = tmp_path / path.name.removesuffix(".gz")
    if path.name == "results.json":
        shutil.copytree(path.parent, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    whole = candidates(read_table(path if "T4" in path.name else write(copy, data)))
    rng = random.Random(path.name)
    for size in [0, 1, len(data) - 1, *(rng.randrange(len(data)) for _ in range(40))]:
        try:
            rows = candidates(read_table(write(copy, data[:size])))
        except InputError as error:
            assert copy.name in str(error)
            continue
        if copy.suffix == ".csv" and not data[:size].endswith(b"\n"):
            rows = rows[:-1]
        assert rows == whole[: len(rows)], f"cut at {size}"


def test_a_cut_gzip_stream_is_named(tmp_path):
    data = (PUBLIC / "kernel_tuner/convolution_A100.json.gz").read_bytes()
    for size in (5, 300, len(data) // 10):
        with pytest.raises(InputError, match="gzip stream is cut short"):
            read_table(write(tmp_path / "cache.json.gz", data[:size]))
