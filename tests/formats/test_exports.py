import csv
import importlib.util
import io
import json
import os
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from markdown_it import MarkdownIt

from tests.formats.result_files import PUBLIC, candidates, needs_public_files, outcomes, read, write
from tests.formats.samples import SAMPLES
from tuitune.model.candidate import FAILED, Failure, Status
from tuitune.model.conclusions import verdicts
from tuitune.model.events import Described, Ended, Proposed
from tuitune.model.fold import apply_event
from tuitune.model.table import Table
from tuitune.report.exporting import FORMATS, write_export
from tuitune.sources.opening import read_table

HOSTILE = '=HYPERLINK("http://x") | *b* _i_ `c` <img src=x> [l](u) &amp; \\ \x1b[2J'


@pytest.fixture
def table():
    table = Table()
    apply_event(table, Described(name="<b>run</b>", backend="c", workloads=[{"N": 8}, {"N": 16}]))
    for row, status in enumerate([*Status, Status.OK]):
        params = {"TILE_I": row - 3, "flag": "-O2", "status": "mine", "fast": True, "@x": HOSTILE}
        apply_event(table, Proposed(row, row % 2, params))
        error = Failure("benchmark", HOSTILE, "trace") if status in FAILED else None
        metrics = {"gflops": 3.0, "time": 4.0, "wait_ms": 5.0}
        apply_event(
            table, Ended(id=row, status=status, time_s=1.2345678912e-7 * (row + 1), error=error, metrics=metrics)
        )
    return table


def export(table, format, rows=None):
    out = io.StringIO(newline="")
    write_export(
        table,
        np.arange(len(table)) if rows is None else np.array(rows, np.intp),
        format,
        out,
        lambda row: [1e-7, 2e-6] if table.time_s[row] > 0 else [],
    )
    return out.getvalue()


def read_back(table, format, tmp_path):
    return read(write(tmp_path / f"export{FORMATS[format]}", export(table, format)))


def as_hexagon_has_it(rows):
    return [
        ("run_error" if status in FAILED else status if status == "ok" else "skipped", time_s)
        for status, time_s in outcomes(rows)
    ]


@pytest.mark.parametrize("format", ["csv", "t4", "json"])
def test_reads_back_to_the_same_rows(table, format, tmp_path):
    before, after = candidates(table), read_back(table, format, tmp_path)
    assert outcomes(after) == outcomes(before)
    assert [row.workload for row in after] == [row.workload for row in before]
    for old, new in zip(before, after, strict=True):
        assert new.params == old.params | ({"@x": HOSTILE.replace("\x1b", "\ufffd")} if format == "csv" else {})


def test_hexagon_reads_back_as_far_as_it_has_statuses(table, tmp_path):
    after = read_back(table, "hexagon", tmp_path)
    assert outcomes(after) == as_hexagon_has_it(candidates(table))
    assert after[4].metrics["time_max_s"] == 2e-6


def test_a_stale_row_does_not_rank_when_read_back(table, tmp_path):
    table.stale[4] = True
    again = read_table(write(tmp_path / "e.csv", export(table, "csv")))
    assert (again.stale[4], verdicts(again)[0].best) == (True, None)


@needs_public_files
@pytest.mark.parametrize(
    "name",
    [
        "nki_autotune/cache_2025",
        "hexagon",
        "shark",
        "triton",
        "kernel_tuner/hypertune_pso_score.json",
        "metaschedule/tvm_0.27",
    ],
)
def test_other_tools_results_read_back(name, tmp_path):
    table = read_table(PUBLIC / name)
    for format in ("csv", "t4"):
        assert outcomes(read_back(table, format, tmp_path)) == outcomes(candidates(table))
    assert outcomes(read_back(table, "hexagon", tmp_path)) == as_hexagon_has_it(candidates(table))


@pytest.mark.parametrize("name", SAMPLES)
def test_each_readers_rows_read_back(name, tmp_path):
    for file, text in SAMPLES[name].items():
        write(tmp_path / "run" / file, text)
    table = read_table(tmp_path / "run")
    assert len(table)
    assert read_back(table, "json", tmp_path) == candidates(table)
    for format in ("csv", "t4"):
        before, after = candidates(table), read_back(table, format, tmp_path)
        assert outcomes(after) == outcomes(before)
        assert [row.workload for row in after] == [row.workload for row in before]


def run_of(params, **result):
    table = Table()
    apply_event(table, Described(name="run", workloads=[{}]))
    apply_event(table, Proposed(0, 0, params))
    apply_event(table, Ended(id=0, status=Status.OK, time_s=0.5, **result))
    return table


@pytest.mark.parametrize("format", ["csv", "t4", "hexagon"])
@pytest.mark.parametrize(
    "params",
    [
        {"64": 1, "1e-3": 2},
        {"command": "a", "mean": 1},
        {"convergence_proved": True},
        {"a": "{b}"},
        {"a": "total"},
        {"a": "# 1"},
        {"a": "1;=2\t-3;'+4"},
        {"build_status": "failed"},
        {"timings_min_usecs": 3, "to_compile": 1, "compile_status": 1},
    ],
    ids=str,
)
def test_a_parameter_that_looks_like_something_else_reads_back(params, format, tmp_path):
    (row,) = read_back(run_of(params), format, tmp_path)
    assert (row.status, row.time_s, row.params) == ("ok", 0.5, params)


def test_t4_keeps_digits_that_are_text(tmp_path):
    assert read_back(run_of({"a": "32"}), "t4", tmp_path)[0].params == {"a": "32"}


@pytest.mark.parametrize("format", ["json", "t4"])
def test_json_is_strict_and_has_no_control_character(format):
    table = run_of({"a": "\x1b[2J\x9b2J", "b": float("nan")}, metrics={"c": float("inf")})
    text = export(table, format)
    assert text.replace("\n", "").isprintable()
    document = json.loads(text, parse_constant=pytest.fail)
    params = document["candidates"][0]["params"] if format == "json" else document["results"][0]["configuration"]
    assert params == {"a": "\x1b[2J\x9b2J", "b": None}


def test_no_cell_is_a_formula_where_semicolons_separate():
    cells = next(csv.reader(export(run_of({"a": "x;=1+1"}), "csv").splitlines()[1:], delimiter=";"))
    assert cells[1].startswith("'=1+1")


def test_json_has_the_chosen_rows_and_the_whole_runs_verdicts(table):
    document = json.loads(export(table, "json", [8]))
    assert document["schema"] == 1
    assert {
        "name": "<b>run</b>",
        "source": "tuitune",
        "state": "finished",
        "runner_pid": None,
    }.items() <= document["run"].items()
    assert [(verdict["kind"], verdict["best"]) for verdict in document["verdicts"]] == [
        ("unconfirmed", 4),
        ("unconfirmed", 11),
    ]
    (candidate,) = document["candidates"]
    assert (candidate["id"], candidate["status"], candidate["time_s"]) == (8, "run_error", None)
    assert candidate["error"] == {"stage": "benchmark", "summary": HOSTILE, "trace": "trace"}


@pytest.mark.parametrize("format", ["csv", "t4", "hexagon"])
def test_no_rows_reads_back_as_no_rows(table, format, tmp_path):
    assert read(write(tmp_path / f"e{FORMATS[format]}", export(table, format, []))) == []


@pytest.mark.parametrize(("format", "dialect"), [("csv", "excel"), ("hexagon", "excel-tab")])
def test_no_cell_is_a_formula(table, format, dialect):
    cells = [cell for row in csv.reader(io.StringIO(export(table, format), newline=""), dialect) for cell in row]
    assert {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))} == {"-1", "-2", "-3"}
    assert "'-O2" in cells and not any("\x1b" in cell for cell in cells)


def test_markdown_renders_text_as_text(table):
    tokens = MarkdownIt().enable("table").parse(export(table, "markdown", [8]))
    cells = [
        tokens[place + 1].children for place, token in enumerate(tokens) if token.type in ("td_open", "heading_open")
    ]
    assert {child.type for children in cells for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in cells]
    assert texts[0] == "<b>run</b>" and texts[-1] == HOSTILE.removesuffix("\x1b[2J").strip()


def t4_schema():
    """Kernel Tuner's own copy, from a folder named by KERNEL_TUNER_DIR or from the installed package."""
    installed = importlib.util.find_spec("kernel_tuner")
    folder = os.environ.get("KERNEL_TUNER_DIR") or (installed and Path(installed.origin).parent)
    if not folder:
        pytest.skip("needs Kernel Tuner's files")
    return json.loads((Path(folder) / "schema/T4/1.0.0/results-schema.json").read_text())


def test_t4_validates_against_the_schema(table):
    document = json.loads(export(table, "t4"))
    jsonschema.validate(document, t4_schema())
    document["results"][0]["invalidity"] = "queued"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, t4_schema())
