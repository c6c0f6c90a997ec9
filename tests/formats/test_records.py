"""A script's own results, as different people lay them out."""

import json
import subprocess
import sys

import pytest

from tests.formats.result_files import candidates, write
from tests.formats.test_exports import export
from tests.formats.test_table_roles import bests
from tuitune.analysis.progress import why_unfinished
from tuitune.formats import importer
from tuitune.formats.reader import ReadOptions
from tuitune.formats.records import json_records
from tuitune.formats.tables.rules import TableRules
from tuitune.model.errors import InputError
from tuitune.sources.opening import open_source, open_sources, read_table

# Each tile's time in ms, and whether its outputs were right. The quickest was wrong.
SWEEP = {8: (3.5, True), 16: (1.5, True), 32: (0.5, False)}


@pytest.fixture
def table_of(tmp_path):
    def read(files, path="", **options):
        for name, content in files.items():
            write(tmp_path / "out" / name, content)
        return read_table(tmp_path / "out" / path, ReadOptions(**options))

    return read


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("file", "passed", "failed"),
    [
        ("MISMATCH", None, ""),
        ("FAILED", None, ""),
        ("check.txt", "PASS\n", "FAIL\n"),
        ("check.txt", "OK\n", "DIFFERS\n"),
        ("status", "ok\n", "odd\n"),
        ("correct", "true\n", "false\n"),
        ("exit_code", "0\n", "1\n"),
        ("verify.log", "4 passed, 0 failed\n", "FAILED: 12 values differ\n"),
        ("check.json", {"ok": True}, {"ok": False}),
        ("failures.txt", "", "12 values differ"),
    ],
)
def test_a_folder_that_any_of_its_files_calls_failed_never_wins(table_of, file, passed, failed):
    files = {}
    for number, (tile, (time_ms, is_right)) in enumerate(SWEEP.items()):
        own = {
            "cfg.yaml": f"tile: {tile}",
            "r.json": {"time_ms": time_ms},
            file: passed if is_right else failed,
        }
        files |= {f"c{number}/{name}": content for name, content in own.items() if content is not None}
    table = table_of(files)
    assert (bests(table), [row.name for row in candidates(table)]) == ([{"tile": 16}], ["c0", "c1", "c2"])


@pytest.mark.parametrize(
    "result",
    [
        lambda ms, ok: {"time_ms": ms, "checks": [{"name": "allclose", "passed": ok}]},
        lambda ms, ok: {"time_ms": ms, "failures": [] if ok else [3]},
        lambda ms, ok: {"timing": {"mean": ms, "unit": "ms"}, "accuracy": {"ok": ok}},
        lambda ms, ok: {"latency_ms": {"p50": ms, "p99": 9 - ms}, "phase": "DONE" if ok else "CRASHED"},
        lambda ms, ok: {"compiled": ok, "samplesUs": [ms * 1e3] * 3 * ok},
    ],
)
@pytest.mark.parametrize("shape", [lines, lambda *records: {"kernel": "add", "variants": records}])
def test_nested_records(table_of, result, shape):
    table = table_of({"r.json": shape(*({"knobs": {"tile": tile}, **result(*one)} for tile, one in SWEEP.items()))})
    assert (bests(table), why_unfinished(table), candidates(table)[1].time_s) == ([{"tile": 16}], "", 0.0015)


def test_a_record_replaces_one_with_its_id_and_its_new_figures_are_no_parameters(table_of):
    records = [(1, 8, 0.5, 0.31), (2, 16, 1.5, 0.72), (1, 8, 3.5, 0.44)]
    records = [{"id": one, "config": {"tile": tile}, "hits": hits, "time_ms": ms} for one, tile, ms, hits in records]
    table = table_of({"r.jsonl": lines(*records)})
    assert (len(table), bests(table)) == (2, [{"tile": 16}])


def test_a_failure_s_cause_is_in_its_logs_and_a_folder_with_no_result_is_under_way(table_of):
    files = {"T8/timing.txt": "elapsed: 2 ms", "T16/exit_code": "3", "T16/run.err": "buffer overrun\n"}
    files |= {"T32/exit_code": "1", "T32/build.out": "k.c:1:1: error: too large\n", "T64/build.out": "cc k.c\n"}
    rows = candidates(table_of(files | {f"T{tile}/params.env": f"TILE={tile}" for tile in (8, 16, 32, 64)}))
    assert [(row.status, row.error and row.error["summary"]) for row in rows] == [
        ("ok", None),
        ("run_error", "buffer overrun"),
        ("compile_error", "k.c:1:1: error: too large"),
        ("compiling", None),
    ]


def test_a_run_is_found_while_all_its_candidates_have_failed(table_of):
    assert len(table_of({"results.jsonl": lines({"tile": 8, "status": "failed"})})) == 1


WHOLE = lines({"tile": 8, "time_ms": 2.5}, {"tile": 16, "time_ms": 3.5})
FOLDERS = {f"cand_{tile}/result.json": {"tile": tile, "time_ms": 2.5} for tile in (8, 16)}


@pytest.mark.parametrize(
    "files",
    [
        {"r.jsonl": WHOLE + '{"tile": 32, "time_ms": 1'},
        {"r.jsonl": '{"tile": 32, "time_ms": 1\n' + WHOLE},
        {"r.jsonl": WHOLE + 'INFO {"tile": 32, "time_ms": 1.5}\n'},
        {"r.json": '[{"tile": 8, "time_ms": 2.5}, {"tile": 16, "time_ms": 3.5}, {"tile": 32'},
        {"r.csv": "tile,time_ms,status\n8,2.5,ok\n32,1"},
        {"r.csv": "tile,time_ms\n8,2.5\n16,3.5\n32;1.5\n"},
        {"r.csv": "tile,time_ms\n8,2.5\n1.5\n16,3.5\n"},
        {"r.csv": "Validator,PT_VERSION,2.4\nGemmTunableOp_Half_TN,tn_8,Default,0.5\nGemmTunableOp_Half_TN,tn_9,Ge"},
        FOLDERS | {"cand_32/result.json": '{"tile": 32, "time_ms": 1'},
        FOLDERS | {"cand_8/check.json": b"\0" * 20},
        FOLDERS | {"cand_8/config.json": b'{"order": "\xe9"}'},
        FOLDERS | {"cand_32/result.json": [{"tile": 32, "time_ms": 1.5}, {"tile": 64, "time_ms": 1.25}]},
    ],
)
def test_what_was_left_out_as_damaged_may_have_been_the_best(table_of, files):
    assert why_unfinished(table_of(files)) == "has damaged records"


def test_best_refuses_damage_and_not_a_script_s_own_remarks(tmp_path):
    def best(text):
        command = [sys.executable, "-m", "tuitune", "best", write(tmp_path / "r.jsonl", text)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout

    assert (best(WHOLE + "done: 2 tried\n"), best(WHOLE + '{"tile": 3')) == ((0, "-Dtile=8\n"), (3, ""))


@pytest.mark.parametrize("time_ms", [[2.5, 3.5], {"0": 2.5, "1": 3.5}])
def test_columns_are_not_taken_for_one_record(table_of, time_ms):
    with pytest.raises(InputError, match="orient='records'"):
        table_of({"r.json": {"tile": [8, 16], "time_ms": time_ms}}, "r.json")


def test_a_source_tree_has_no_runs(tmp_path):
    files = {"package.json": {"name": "x", "timeout_ms": 5}, "locales/en.json": {"time": "Time"}}
    files |= {f"test/case{number}/config.json": {"timeout_ms": number} for number in (1, 2)}
    files |= {"logs/app.jsonl": lines({"time": "2026-01-01", "level": "error"}), "tsconfig.json": {"time_ms": 1}}
    for name, content in files.items():
        write(tmp_path / name, content)
    assert open_sources([tmp_path]) == ([], [])


def test_a_rewrite_between_two_passes_over_a_table_leaves_nothing_of_the_first(tmp_path, monkeypatch):
    path = write(tmp_path / "t.csv", "tile,time_ms\n8,2\n")
    source, settle = open_source(path), TableRules.settle

    def settle_and_rewrite(rules):
        if has_changed := settle(rules):
            path.write_text("tile,time_ms\n8,2\n16,1\n32,3\n64,4\n")
        return has_changed

    monkeypatch.setattr(importer, "SHRUNK_WAIT_S", 0)
    monkeypatch.setattr(TableRules, "settle", settle_and_rewrite)
    path.write_text("tile,time_ms\n8,2\nfailed,1\n")
    source.refresh()
    monkeypatch.setattr(TableRules, "settle", settle)
    source.refresh()
    assert bests(source.table) == [{"tile": 16}]


@pytest.mark.parametrize("file", ["env.txt", "job.env", "run_env.log", "environment"])
def test_a_saved_environment_reaches_no_export(table_of, file):
    files = FOLDERS | {"cand_32/result.json": {"tile": 32, "status": "failed"}}
    saved = {f"cand_{tile}/{file}": "PATH=/bin\nHOME=/home/me\nHF_TOKEN=hunter2\n" for tile in (8, 16, 32)}
    assert "hunter2" not in export(table_of(files | saved), "json")


def test_a_folder_s_other_run_does_not_stand_in_for_one_that_cannot_be_read(table_of):
    with pytest.raises(InputError, match=r"(?s)UTF-16.*name it: .*old.csv"):
        table_of({"old.csv": "tile,time_ms\n8,1\n", "new.csv": "tile,time_ms\n16,1\n".encode("utf-16")})


def test_too_many_records_are_refused_before_they_are_read(table_of, monkeypatch):
    monkeypatch.setattr(json_records, "MAX_ROWS", 9000)
    with pytest.raises(InputError, match="limit of 9,000 rows"):
        table_of({"r.jsonl": (WHOLE * 2000).encode() + b"\xe9\n" + (WHOLE * 3000).encode()})


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize("key", ["unit", "time_unit"])
def test_a_unit_after_the_list_applies_to_every_record(table_of, key, count):
    records = [{"params": {"tile": tile}, "time": 1.5 + tile} for tile in range(count)]
    table = table_of({"results.json": {"results": records, key: "ms"}}, "results.json")
    assert table.column("time_s").tolist() == [record["time"] / 1000 for record in records]
    assert bests(table) == [{"tile": 0}] and not table.metrics


@pytest.mark.parametrize(
    "other",
    [
        {"time_ms": 0.5, "runs": [{"time_ms": 0.4, "correct": True}, {"time_ms": 0.6, "correct": False}]},
        {"time_ms": 0.5, "status": "ok", "runs": [{"time_ms": 0.5, "status": "wrong"}]},
        {"runs": [{"time_ms": time_ms, "status": "ok"} for time_ms in (5.5, 5.6, 0.5)]},
        {"runs": [{"time_ms": 0.4, "status": "wrong"}, {"time_ms": 0.5, "status": "ok"}]},
    ],
)
def test_every_repeat_in_a_record_counts(table_of, other):
    records = lines({"params": {"tile": 8}, "time_ms": 2.5}, {"params": {"tile": 16}, **other})
    assert bests(table_of({"results.jsonl": records})) == [{"tile": 8}]


def test_lists_with_different_units_are_refused(table_of):
    lists = {
        f"{name}_results": {"unit": unit, "data": [{"params": {"kind": name}, "time": time}]}
        for name, unit, time in [("tiled", "us", 900.5), ("naive", "ms", 2.5)]
    }
    with pytest.raises(InputError, match="two units of time, 'us' and 'ms'"):
        table_of({"results.json": lists}, "results.json")


def test_only_an_exit_status_of_124_is_a_timeout(table_of):
    results = [{"params": {"code": 124}}, {"arc": 124}, {"exitCode": 124}, {"returncode": 124}]
    table = table_of({f"cand_{at}/result.json": {"time_ms": 1.5, **each} for at, each in enumerate(results)})
    assert [row.status for row in candidates(table)] == ["ok", "ok", "timeout", "timeout"]


def test_a_row_that_lacks_the_column_which_says_that_it_passed_never_wins(table_of):
    def row(name, time_ns, **counters):
        return {"name": f"BM/tile:{name}", "iterations": 9, "real_time": time_ns, "time_unit": "ns", **counters}

    report = {"context": {"num_cpus": 2}, "benchmarks": [row(8, 30.0, good=1.0), row(16, 10.0), row(32, 5.0, good=0.0)]}
    table = table_of({"r.json": report}, "r.json", roles=(("good", "passed"),))
    assert [row.status for row in candidates(table)] == ["ok", "run_error", "run_error"]


@pytest.mark.parametrize(
    ("folder", "file"),
    [
        ("tile{0}-uf{1}", "settings.env"),
        ("tile{0}-uf{1}", "vars.env"),
        ("cand_{0}{1}", "settings.env"),
        ("cand_{0}{1}", "params.ini"),
    ],
)
def test_a_shell_script_s_settings_are_its_parameters_once_each(table_of, folder, file):
    files = {}
    for tile, unroll in [(8, 1), (16, 2), (32, 4)]:
        name = folder.format(tile, unroll)
        files[f"{name}/{file}"] = f"TILE={tile}\nUF={unroll}\n"
        files[f"{name}/bench.out"] = f"warming up\nElapsed: {800 // tile} us\n"
    assert bests(table_of(files)) == [{"TILE": 32, "UF": 4}]
