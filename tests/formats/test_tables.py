import gzip
import threading

import pytest

from tests.formats.result_files import outcomes, read, write
from tuitune.formats import files
from tuitune.model.errors import InputError
from tuitune.sources.opening import open_source, read_table

CLEAN = """\
tile,op,alpha,time_ms,gflops,status,error
16,sum,0.5,1.25,40.5,ok,
2048,max,0.25,1250.5,1.5,ok,
64,sum,1.5,0.001,,compile_error,no registers
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1250,5", "1.250,5").replace("2048", "2.048"),
    "thousands spaces": SEMICOLONS.replace("1250,5", "1\u00a0250,5").replace("2048", "2\u00a0048"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"').replace("2048", '"2,048"'),
    "row of other units": CLEAN.replace("error\n", "error\n[threads],,-,,GFLOP/s,,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Sweep of time (ms), by tile\nRun on,2024-05-01\n\n" + CLEAN,
    "padded title": "sep=;\nResults;;;;;;\n;;;;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "letter case": CLEAN.replace("time_ms", "TIME (MS)").replace("status", "Status").replace("ok", "OK"),
    "padding": CLEAN.replace(",", "  ,  "),
    "quotes": "\n".join('"' + line.replace(",", '", "') + '"' for line in CLEAN.splitlines()),
    "row of units": CLEAN.replace("time_ms", "time").replace("error\n", "error\n-,,-,[ms],,,\n"),
    "units in cells": CLEAN.replace("time_ms", "time")
    .replace("1.25,", "1250 µs,")
    .replace("1250.5", "1.2505s")
    .replace("0.001", ""),
    "no last newline": CLEAN.rstrip(),
    "no trailing commas": CLEAN.replace("ok,\n", "ok\n"),
    "header again": CLEAN.replace("64,", CLEAN.partition("\n")[0] + "\n64,"),
    "notes and totals": CLEAN + "# a comment, with commas\nTotal,,,1251.75,,,\nMeasured on a quiet machine\n",
}


@pytest.mark.parametrize("block_bytes", [200, files.BLOCK_BYTES])
@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, monkeypatch, form, block_bytes):
    clean = read(write(tmp_path / "clean.csv", CLEAN))
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    assert repr(read(write(tmp_path / "saved.csv", SAVED[form]))) == repr(clean)


def test_the_clean_table(tmp_path):
    source = open_source(write(tmp_path / "sweep.dat.gz", gzip.compress(CLEAN.encode())).parent)
    first, failed = source.table.candidate(0), source.table.candidate(2)
    assert (first.params, first.metrics) == ({"tile": 16, "op": "sum", "alpha": 0.5}, {"gflops": 40.5})
    assert outcomes([first, failed]) == [("ok", 0.00125), ("compile_error", None)]
    assert failed.error["summary"] == "no registers"
    assert source.details(2).record.splitlines() == [CLEAN.splitlines()[0], CLEAN.splitlines()[3]]


@pytest.mark.parametrize(
    ("header", "time_s"),
    [
        ("Time (us)", 2e-6),
        ("time [µs]", 2e-6),
        ("latencyNs", 2e-9),
        ("seconds", 2),
        ("elapsed in ms", 2e-3),
        ("ms/iter", 2e-3),
    ],
)
def test_units_in_names(tmp_path, header, time_s):
    text = f"block_s,compile_time_ms,{header},GB/s,bytes_per_s,time_std_ms\n1,9,2,9,9,9\n"
    (row,) = read(write(tmp_path / "t.csv", text))
    assert (row.time_s, row.params, row.metrics["compile_time_s"]) == (time_s, {"block_s": 1}, 0.009)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,min_ms,mean_ms\n1,2,3\n", "any of 'min_ms', 'mean_ms'.*--time-column"),
        ("a,time_ms,time_us\n1,2,3\n", "any of 'time_ms', 'time_us'"),
        ("a,time\n1,2\n", "'time' has no unit"),
        ("a,b\n1,2\n", "no time column is among 'a', 'b'"),
        ('a,time_ms\n1,"1,234"\n', "'1,234' in column 'time_ms' could be 1.234 or 1234"),
        ('a,time_ms\n"4,096",2\n', "'4,096' in column 'a' could be 4.096 or 4096"),
        ("a,time_ms\n1,1,5\n", "has 3 cells"),
        ("a,time_ms\n1,1.2.3\n", "'1.2.3' in column 'time_ms'"),
        ("1,2\n3,4\n", "no header row"),
        ("a,time_ms\n1,2\n".encode("utf-16"), "UTF-16"),
        ("a,time_ms," + "x," * 3000 + "\n1,2\n", "limit of 2,000 columns"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        read(write(tmp_path / "t.csv", text))


def test_time_column_settles_it(tmp_path):
    path = write(tmp_path / "t.csv", "a,min_ms,Mean_ms,cost\n1,2,3,4\n")
    assert read(path, "mean_ms")[0].time_s == 0.003
    assert read(tmp_path, "cost:us")[0].time_s == 4e-6
    with pytest.raises(InputError, match="Did you mean 'min_ms'"):
        read(path, "minms")
    with pytest.raises(InputError, match="'cost:ms'"):
        read(path, "cost")


@pytest.mark.parametrize(
    ("columns", "cells", "status"),
    [
        ("time_ms", "0", "run_error"),
        ("time_ms", "-1", "run_error"),
        ("time_ms", "inf", "run_error"),
        ("time_ms", "1e10", "run_error"),
        ("time_ms", "", "run_error"),
        ("time_ms", "TIMEOUT", "timeout"),
        ("time_ms,error", "0.1,segfault, core dumped", "run_error"),
        ("time_ms,error", "0.1,none", "ok"),
        ("time_ms,error", "0.1,1e-6", "ok"),
        ("time_ms,status", "0.1,Build failed", "compile_error"),
        ("time_ms,status", "0.1,pruned", "skipped"),
        ("time_ms,status", "0.1,hmm", "run_error"),
        ("time_ms,status", "0,ok", "run_error"),
        ("time_ms,status,correct", "0.1,ok,False", "wrong"),
        ("time_ms,exit_code", "0.1,0", "ok"),
        ("time_ms,exit_code", "0.1,139", "run_error"),
        ("time_ms,success", "0.1,1", "ok"),
    ],
)
def test_failure_is_decided_before_the_time_counts(tmp_path, columns, cells, status):
    rows = read(write(tmp_path / "t.csv", f"a,{columns}\n1,{cells}\n"))
    assert outcomes(rows) == [(status, 0.0001 if status == "ok" else None)]


def test_pairs_and_codes_stay_text(tmp_path):
    rows = read(write(tmp_path / "t.csv", 'block,code,time_ms\n"128,128",007,1.5\n"4,4",008,2.5\n'))
    assert rows[0].params == {"block": "128,128", "code": "007"}


def test_a_column_of_only_grouped_thousands(tmp_path):
    table = read_table(write(tmp_path / "t.csv", 'a,b,time_ms\n"4,096","8,192",1.5\n"8,192","8,192",2.5\n'))
    assert [table.params_of(row) for row in range(2)] == [{"a": 4096, "b": "8,192"}, {"a": 8192, "b": "8,192"}]
    assert ["'8,192' in column 'b' could be a pair" in notice for notice in table.facts.warnings] == [True]


@pytest.mark.parametrize(("delimiter", "other"), [("\t", ","), (";", ","), (",", ";"), (",", "|")])
def test_a_message_full_of_another_delimiter_is_no_header(tmp_path, delimiter, other):
    message = other.join(["stopped", " out of time", " see a", " b", " c"])
    rows = [["a", "time_ms", "error"], ["1", "", message], ["2", "", message], ["3", "2", ""]]
    path = write(tmp_path / "t.csv", "".join(delimiter.join(row) + "\n" for row in rows))
    assert outcomes(read(path)) == [("run_error", None), ("run_error", None), ("ok", 0.002)]


@pytest.mark.parametrize("start", ["Sweep\ntile (m,n,k)", "tile 1,2,3"])
def test_a_name_may_hold_commas(tmp_path, start):
    rows = read(write(tmp_path / "t.csv", f"{start};time_ms;error\nauto;;out of time\n4x4x4;2;\n"))
    assert outcomes(rows) == [("run_error", None), ("ok", 0.002)]


def test_a_candidate_called_total_is_no_total(tmp_path):
    rows = read(write(tmp_path / "t.csv", "op,time_ms,status\ntotal,1,ok\nmax,2,ok\nTotal,3,\n"))
    assert [row.params["op"] for row in rows] == ["total", "max"]


def test_a_table_whose_rows_start_with_a_brace_is_found_in_its_folder(tmp_path):
    write(tmp_path / "t.tsv", "config\ttime_ms\n{'a': 1}\t2\n")
    assert outcomes(read(tmp_path)) == [("ok", 0.002)]


def test_quoted_cells_may_span_lines_and_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
    trace = "boom\r\n" + 'at ""f"", é\r\n' * 30
    path = write(tmp_path / "t.csv", "a,time_ms,error\r\n" + f'1,2,\r\n2,,"{trace}"\r\n' * 5 + '3,,"open\r\n')
    table = read_table(path)
    assert [table.status_of(row) for row in range(len(table))] == ["ok", "run_error"] * 5
    assert table.errors[9].trace.count('at "f", é') == 30
    assert "quoted cell" in table.facts.notices["cut"].text


def test_a_last_line_with_no_newline_waits_while_the_file_grows(tmp_path):
    path, done = write(tmp_path / "t.csv", "a,time_ms\n1,2\n2,3.", age_s=0), threading.Event()

    def grow():
        with path.open("ab", buffering=0) as file:
            while not done.wait(0.002):
                file.write(b"0")

    writer = threading.Thread(target=grow)
    writer.start()
    try:
        assert len(read(path)) == 1
    finally:
        done.set()
        writer.join()
    assert outcomes(read(path)) == [("ok", 0.002), ("ok", 0.003)]


def test_many_rows_keep_their_values_as_the_columns_grow(tmp_path):
    lines = "".join(f"{row % 7},{row},{row + 1},{row}.5\n" for row in range(60_000))
    source = open_source(write(tmp_path / "t.csv", "a,serial,time_us,joules\n" + lines))
    for row in (0, 255, 256, 31_337, 59_999):
        candidate = source.table.candidate(row)
        assert (candidate.params, candidate.metrics) == ({"a": row % 7}, {"serial": row, "joules": row + 0.5})
        assert candidate.time_s == (row + 1) / 1e6
        assert source.details(row).record.endswith(f",{row}.5")


def test_hexagon(tmp_path):
    kernel = write(tmp_path / "out/0/kernel.so", "")
    text = (
        "n\trow_status\ttimings_min_usecs\ttimings_median_usecs\thost_files_dir\tcomments\r\n"
        '1\tSUCCESS\t1.000\t2.000\tout/0\tnoisy\r\n2\tSKIP\t\t\t\ttoo big\r\n3\tFAIL\t\t\t\t"bad\nworse"\r\n'
    )
    source = open_source(write(tmp_path / "benchmark-results.csv", text))
    rows = [source.table.candidate(row) for row in range(3)]
    assert outcomes(rows) == [("ok", 2e-6), ("skipped", None), ("run_error", None)]
    assert (rows[0].params, rows[0].metrics) == ({"n": 1}, {"time_min_s": 1e-6})
    assert [row.error and row.error["summary"] for row in rows] == [None, "too big", "bad"]
    assert (source.table.facts.about.source, source.details(0).files) == ("hexagon", [kernel])
