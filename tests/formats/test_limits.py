import gzip
import json
import os

import pytest

from tests.formats.result_files import kernel_tuner, metaschedule_record, outcomes, read, shark_log, t4_result, write
from tuitune.formats import importer, json_stream
from tuitune.model.errors import InputError

ENTRY = {"block": 32, "time": 2.0}
OPEN_CACHE = kernel_tuner([ENTRY], closed=False).encode()
NAMES = [f"n{number}" for number in range(3000)]


def table(names, rows):
    return ",".join(["time_ms", *names]) + "\n" + rows


@pytest.mark.parametrize(
    ("message", "content"),
    [
        ("200 times its size", lambda: gzip.compress(OPEN_CACHE) + gzip.compress(b" " * (1 << 20)) * 5000),
        ("longer than the limit of 16 MB", lambda: OPEN_CACHE + b'"' + b"x" * (40 << 20)),
        ("limit of 2,000 columns", lambda: kernel_tuner([], tune_params_keys=NAMES)),
        ("limit of 2,000 columns", lambda: kernel_tuner([ENTRY | dict.fromkeys(NAMES, 1)])),
        (
            "limit of 2,000 columns",
            lambda: {"results": [t4_result("compile", 0) | {"workload": {n: 1}} for n in NAMES]},
        ),
        ("limit of 1,000 characters", lambda: {"configs_timings": [[{"kwargs": {"k" * 2000: {"a": 1}}}, 1]]}),
        ("nested deeper", lambda: metaschedule_record(0, [1], [1]).replace('"llvm"', "[" * 100_000 + "]" * 100_000)),
        ("in and above the header", lambda: table([name * 100 for name in NAMES], "1,2\n")),
        ("far fewer cells", lambda: table(NAMES[:1900], "1,2\n" * 100_000)),
    ],
)
def test_past_a_limit_is_one_message(tmp_path, message, content):
    with pytest.raises(InputError, match=f"^{tmp_path}/results: [^:]*{message}"):
        read(write(tmp_path / "results", content()))


def test_a_file_past_the_limit_is_refused_by_its_size(tmp_path):
    with write(tmp_path / "huge.json", OPEN_CACHE + b" " * 70_000).open("ab") as file:
        file.truncate(3 << 30)
    with pytest.raises(InputError, match="limit of 2 GB"):
        read(tmp_path / "huge.json")


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (importer, "MAX_ROWS", "1 rows"),
        (importer, "MAX_CELLS", "1 cells"),
        (importer, "MAX_WORKLOADS", "1 workloads"),
        (json_stream, "MAX_RECORD_BYTES", "0 MB besides the results"),
    ],
)
def test_limits_that_take_a_large_file_to_reach(tmp_path, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 1)
    results = [t4_result("compile", 0) | {"workload": {"n": n}} for n in range(2)]
    with pytest.raises(InputError, match=f"limit of {message}"):
        read(write(tmp_path / "r.json", {"schema_version": "1.0.0", "results": results}))


def test_a_wide_table_with_long_names_and_deep_nesting_are_read(tmp_path):
    (row,) = read(write(tmp_path / "t.csv", table([name * 20 for name in NAMES[:1900]], "2" + ",1" * 1900 + "\n")))
    assert (row.time_s, len(row.params)) == (0.002, 1900)
    nested = json.loads("[" * 500 + "]" * 500)
    assert outcomes(read(write(tmp_path / "c.json", kernel_tuner([ENTRY | {"x": nested}])))) == [("ok", 0.002)]


def test_long_lines_in_logs_are_passed_over(tmp_path):
    """A pattern that backtracks would take hours on these."""
    command = "DEBUG - Command " + "/1.vmfb " * 200_000
    write(tmp_path / "a/autotune_a.log", shark_log("DEBUG - Input Arguments:", command))
    write(tmp_path / "a/output.log", "1\t" + "1" * 500_000 + "\n")
    assert read(tmp_path / "a") == []
    write(tmp_path / "b/database_tuning_record.json", metaschedule_record(0, [1], [1e10]))
    write(tmp_path / "b/logs/a.task_0.log", "Trial #" + "[#1: " * 500_000 + "\n")
    assert outcomes(read(tmp_path / "b")) == [("run_error", None)]


def test_a_pipe_and_a_loop_of_links_are_refused_by_name_and_passed_over_in_a_folder(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    for name, message in [("pipe.csv", "not a regular file"), ("loop.csv", "symbolic links")]:
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            read(tmp_path / name)
    write(tmp_path / "t.csv", "a,time_ms\n1,2\n")
    assert len(read(tmp_path)) == 1
