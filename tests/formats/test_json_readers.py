import gzip
import json
from pathlib import Path

import pytest

from tests.formats.result_files import candidates, kernel_tuner, nki_metrics, nki_row, outcomes, read, t4_result, write
from tests.formats.samples import DOCUMENTS
from tuitune.formats import files, scan
from tuitune.formats.reader import ReadOptions
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import InputError
from tuitune.sources.opening import open_source, read_table

ENTRIES = [{"block": 32, "time": 2.0, "times": [1.9, 2.1], "note": "größe ✓"}, {"block": 64, "time": 1.5e-1}]


@pytest.mark.parametrize(
    ("mark", "status"),
    [
        ({"time": 1e20}, "run_error"),
        ({"time": float("nan")}, "run_error"),
        ({"time": 0}, "run_error"),
        ({"time": "CompilationFailedConfig"}, "compile_error"),
        ({"time": "InvalidConfig"}, "skipped"),
        ({"__error__": "RuntimeFailedConfig", "time": 0.001}, "run_error"),
    ],
)
def test_kernel_tuner_failures_of_every_version(tmp_path, mark, status):
    rows = read(write(tmp_path / "any name", kernel_tuner([ENTRIES[0], {"block": 64, **mark}])))
    assert outcomes(rows) == [("ok", 0.002), (status, None)]


def test_kernel_tuner_state_follows_the_closing_brace_and_the_files_age(tmp_path):
    for closed, age_s, state in [(True, 0, "finished"), (False, 0, "running"), (False, 999, "interrupted")]:
        table = read_table(write(tmp_path / "c.json", kernel_tuner(ENTRIES, closed), age_s))
        assert (table.facts.state, len(table)) == (state, 2)


@pytest.mark.parametrize("format", ["cache", "t4"])
@pytest.mark.parametrize(
    ("objectives", "asked", "best"),
    [
        (["time_per_step"], None, 0),
        (["speedup"], None, None),
        (["GFLOP/s"], "gflop/s", None),
        (["GFLOP/s"], "gflop/s:max", 1),
        (["speedup"], "time", 1),
        (["time", "energy"], None, None),
        (["time", "energy"], "energy", 0),
    ],
)
def test_an_objective_ranks_only_in_a_direction_that_is_known(tmp_path, format, objectives, asked, best):
    figures = [{"time": 2.0, objectives[-1]: 5}, {"time": 1.0, objectives[-1]: 9}]
    figures.append({"time": 0.5, objectives[0]: "RuntimeFailedConfig"})
    content = kernel_tuner([{"block": n, **one} for n, one in enumerate(figures)], objective=objectives)
    if format == "t4":
        measured = [[{"name": name, "value": value} for name, value in one.items()] for one in figures]
        content = {
            "results": [
                t4_result("correct", 0) | {"configuration": {"block": n}, "measurements": m, "objectives": objectives}
                for n, m in enumerate(measured)
            ]
        }
    table = read_table(write(tmp_path / "c.json", content), ReadOptions(objective=asked))
    assert (verdicts(table)[0].best, table.status_of(2)) == (best, "run_error")
    assert ("--objective" in table.facts.about.unranked) == (best is None)


def test_a_verification_time_is_no_check_and_t4s_correctness_is_one(tmp_path):
    (row,) = read(write(tmp_path / "c.json", kernel_tuner([ENTRIES[0] | {"verification_time": 3.5}])))
    assert (row.status, row.checked) == ("ok", False)
    (row,) = read(write(tmp_path / "t4.json", {"results": [t4_result("correct", 1) | {"correctness": 0}]}))
    assert (row.status, row.time_s) == ("wrong", None)


def test_kernel_tuner_later_entry_of_a_configuration_wins(tmp_path):
    path = write(tmp_path / "c.json", kernel_tuner([*ENTRIES, {"block": 32, "time": 7.0}]))
    assert outcomes(read(path)) == [("ok", 0.007), ("ok", 0.00015)]


def test_cut_at_every_byte_gives_a_prefix_or_a_message(tmp_path):
    data = kernel_tuner(ENTRIES, problem_size=4096).replace("\\u2713", "✓").encode()
    whole, lengths = read(write(tmp_path / "c.json", data)), set()
    for size in range(len(data)):
        try:
            rows = read(write(tmp_path / "c.json", data[:size]))
        except InputError as error:
            assert "c.json" in str(error)
        else:
            assert rows == whole[: len(rows)]
            lengths.add(len(rows))
    assert lengths == {0, 1, 2}


@pytest.mark.parametrize("block_bytes", [1, 7, files.BLOCK_BYTES])
def test_layout_and_block_boundaries_do_not_matter(tmp_path, monkeypatch, block_bytes):
    entries = [entry | {"compile_time": 5, "timestamp": ""} for entry in ENTRIES]
    document = json.loads(kernel_tuner(entries, problem_size=123456))
    clean = read(write(tmp_path / "a.json", document))
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    for text in (json.dumps(document, sort_keys=True), "\ufeff" + json.dumps(document, ensure_ascii=False)):
        assert read(write(tmp_path / "b.json", text)) == clean
        assert read(write(tmp_path / "b.gz", gzip.compress(text.encode()))) == clean


def test_details_hold_the_original_record_and_the_samples(tmp_path):
    details = open_source(write(tmp_path / "c.json", kernel_tuner(ENTRIES))).details(0)
    assert json.loads(details.record) == ENTRIES[0]
    assert details.attempts[0].samples_s == pytest.approx([0.0019, 0.0021])


def test_odd_values_become_scalars(tmp_path):
    entries = [{"block": value, "time": 1.0, "x": float("inf")} for value in (True, 1, [1, 2], 10**400, "\ud800")]
    text = kernel_tuner([]).replace("{}", json.dumps(dict(enumerate(entries))))
    rows = read(write(tmp_path / "c.json", text))
    assert [repr(row.params["block"]) for row in rows] == ["True", "1", "'[1, 2]'", repr(str(10**400)), "'?'"]
    assert not any(row.metrics for row in rows)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"time": 2.0', '"time": two'), "not valid JSON at byte"),
        (lambda text: text.replace('"cache": {', '"cache": {"1": [],'), "not as kernel_tuner writes it"),
        (lambda text: text.replace("2.0", "[" * 100_000), "nested deeper than the limit"),
        (lambda text: text + text, "not valid JSON"),
    ],
)
def test_damage_is_a_message(tmp_path, damage, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "c.json", damage(kernel_tuner(ENTRIES))))


@pytest.mark.parametrize("name", DOCUMENTS)
def test_numbers_in_quotes_read_as_numbers(tmp_path, name):
    quoted = json.loads(json.dumps(DOCUMENTS[name]), parse_int=str, parse_float=str)
    assert read(write(tmp_path / "r.json", quoted)) == read(write(tmp_path / "r.json", DOCUMENTS[name]))


def test_a_code_in_quotes_stays_text(tmp_path):
    entries = [{"block": value, "time": 1.0} for value in ("032", "1.50", "true", "0.5")]
    rows = read(write(tmp_path / "c.json", kernel_tuner(entries)))
    assert [row.params["block"] for row in rows] == ["032", "1.50", "true", 0.5]


def test_t4_takes_its_unit_from_the_end_and_its_failures_from_invalidity(tmp_path):
    results = [t4_result("correct", 5, runtimes=[0.05]), t4_result("correct", 5, "ms")]
    results += [t4_result(word, 0.1) for word in ("compile", "runtime", "timeout", "correctness", "constraints")]
    path = write(tmp_path / "r.json", {"results": results * 300, "metadata": {"timeunit": "microseconds"}})
    failures = [(status, None) for status in ("compile_error", "run_error", "timeout", "wrong", "skipped")]
    assert outcomes(read(path)) == [("ok", 5e-6), ("ok", 5e-3), *failures] * 300
    assert open_source(path).details(0).attempts[0].samples_s == []
    with pytest.raises(InputError, match="half-written or cut short"):
        read(write(path, path.read_bytes()[:-40]))


def test_the_manuals_reader_works(tmp_path, monkeypatch):
    manual, names = (Path(__file__).parents[2] / "docs/formats.md").read_text(), {}
    exec(manual.partition("```python")[2].partition("```")[0], names)
    monkeypatch.setattr(scan, "readers", lambda: ([names["MyReader"]], []))
    rows = read(write(tmp_path / "r.json", {"trials": [{"config": {"tile": 16}, "ms": ms} for ms in (1.5, None)]}))
    assert (outcomes(rows), rows[0].params) == ([("ok", 0.0015), ("run_error", None)], {"tile": 16})


def test_triton(tmp_path):
    timings = [[2.0, 1.0, 3.0], [float("inf")] * 3, 0.5]
    configs = [[{"kwargs": {"BLOCK": n}, "num_warps": 4, "maxnreg": None}, t] for n, t in enumerate(timings)]
    rows = read(write(tmp_path / "mm.autotune.json", {"key": ["64", "torch.float16"], "configs_timings": configs}))
    assert outcomes(rows) == [("ok", 0.002), ("run_error", None), ("ok", 0.0005)]
    assert (rows[0].params, rows[0].workload) == (
        {"BLOCK": 0, "num_warps": 4},
        {"key": [64, "torch.float16"]},
    )


def test_google_benchmark_folds_repetitions_and_leaves_out_other_aggregates(tmp_path):
    def entry(name, real_time, **fields):
        plain = {"name": name, "run_name": name, "run_type": "iteration", "repetitions": 2, "time_unit": "us"}
        return plain | {"real_time": real_time, "cpu_time": real_time} | fields

    entries = [
        entry("BM_a/8/stride:2/real_time", 1.0),
        entry("BM_b", 0, error_occurred=True, error_message="no device"),
        entry("BM_a/8/stride:2/real_time", 3.0),
        entry("BM_a/8/stride:2/real_time", 0.01, run_type="aggregate", aggregate_name="cv"),
        {"name": "BM_a_BigO", "run_name": "BM_a", "run_type": "aggregate", "aggregate_name": "BigO"},
        entry("BM_c", 0, skipped=True, skip_message="no AVX"),
        entry("BM_d", 4.0, run_type="aggregate", aggregate_name="mean", time_unit="ms"),
    ]
    rows = read(write(tmp_path / "b.json", {"context": {"num_cpus": 1}, "benchmarks": entries}))
    assert outcomes(rows) == [("ok", 2e-6), ("run_error", None), ("skipped", None), ("ok", 0.004)]
    assert (rows[0].params, rows[0].workload) == ({"benchmark": "BM_a"}, {"arg1": 8, "stride": 2})
    assert rows[0].name == "BM_a/8/stride:2/real_time"
    assert rows[1].error["summary"] == "no device"


def test_google_benchmark_takes_the_repetitions_when_the_mean_has_no_time(tmp_path):
    entries = [{"name": "BM", "real_time": 2, "cpu_time": 2}, {"name": "BM_mean", "cpu_time": 2}]
    assert outcomes(read(write(tmp_path / "b.json", {"benchmarks": entries}))) == [("ok", 2e-9)]


def test_hyperfine_json_and_csv(tmp_path):
    results = [
        {"command": "a 1", "mean": 0.5, "stddev": None, "exit_codes": [0], "parameters": {"n": "1"}},
        {"command": "a 2", "mean": 0.1, "exit_codes": [0, None], "parameters": {"n": "2"}},
        {"command": "a 3", "mean": 0.7, "parameter": "3"},
    ]
    rows = read(write(tmp_path / "h.json", {"results": results}))
    assert outcomes(rows) == [("ok", 0.5), ("run_error", None), ("ok", 0.7)]
    assert rows[0].params == {"n": 1, "command": "a 1"}
    table = "command,mean,stddev,median,user,system,min,max,parameter_n\na 1,0.5,0,0.4,0,0,0.3,0.6,1\n"
    (row,) = read(write(tmp_path / "h.csv", table))
    assert (row.time_s, row.params) == (0.5, rows[0].params)


def test_raptor_says_that_its_costs_are_estimates_and_ranks_nothing(tmp_path):
    flags = {"cost_available": True, "lowering_supported": True, "eligible": True}
    entries = [
        flags | {"candidate": "a", "spatial_cost": {"cycles": 120}},
        flags | {"candidate": "b", "lowering_supported": False},
        flags | {"candidate": "c", "cost_available": 0},
    ]
    report = {"status": "selected", "generated_candidates": 3, "candidates": entries, "selection": "a"}
    table = read_table(write(tmp_path / "pipeline_selection.json", report))
    rows = candidates(table)
    assert outcomes(rows) == [("ok", None), ("compile_error", None), ("skipped", None)]
    assert (rows[0].metrics, rows[0].params["selected"]) == ({"spatial_cost.cycles": 120}, True)
    assert "estimates" in table.facts.notices["estimates"].text


def test_nki_cache_is_one_run_with_each_failures_stage(tmp_path):
    ran = {"neff": "f.neff", "min_ms": 2.0}
    rows = [
        nki_row(5, **ran, correctness_result=True, hfu_estimated_percent=0.5),
        nki_row(0, error="RuntimeError: no room\nTraceback (most recent call last):\n  frame"),
        nki_row(1, error="TimeoutError: 600 s"),
        nki_row(2, neff="f.neff", error="RuntimeError: status 1004"),
        nki_row(3, **ran, error="AssertionError: differs"),
        nki_row(4, **ran, postprocessing_result=True, error="OSError: profiler"),
    ]
    write(tmp_path / "gemm/8x8_8x8/perf_metrics.json", nki_metrics(rows))
    log = write(tmp_path / "gemm/8x8_8x8/id0/log-neuron-cc.txt", "ERROR: sbuf is full")
    later = nki_row(6, neff="f.neff", input_tensor_shapes={"a": [4, 4]}, kernel_kwargs="{'x': print('text')}")
    write(tmp_path / "gemm/9x9/perf_metrics.json", nki_metrics([later]))
    write(tmp_path / "gemm/7x7/perf_metrics.json", json.dumps(nki_metrics(rows))[:300])
    source = open_source(tmp_path)
    found = candidates(source.table)
    assert [(row.status, row.error and row.error["stage"]) for row in found] == [
        ("compile_error", "compile"),
        ("timeout", "compile"),
        ("run_error", "benchmark"),
        ("wrong", "check"),
        ("run_error", "profile"),
        ("ok", None),
        ("compiled", None),
    ]
    assert [row.time_s for row in found if row.time_s] == [0.002]
    assert (found[5].params, found[5].metrics["hfu_estimated_percent"]) == ({"TILE": 6}, 0.5)
    assert found[6].params == {"kwargs": "{'x': print('text')}"}
    assert "frame" in found[0].error["trace"] and "sbuf is full" in found[0].error["trace"]
    assert source.details(0).files == [log]
    assert len(source.table.workloads) == 2 and source.table.facts.state == "interrupted"
    assert ["7x7" in notice for notice in source.table.facts.warnings] == [True]


def test_nki_results_of_each_version(tmp_path):
    def row(**fields):
        return {"kernel_name": "k.py", "kernel_path": "k/k.py", **fields}

    variants = [
        row(min_ms=2.0, correct=True, error=""),
        row(min_ms=0.0, correct=False, error="Compilation failed"),
        row(min_ms=1.0, correct=False, error=""),
    ]
    assert outcomes(read(write(tmp_path / "a.json", {"variants": variants}))) == [
        ("ok", 0.002),
        ("compile_error", None),
        ("wrong", None),
    ]
    write(tmp_path / "k/profile_summary.json", {"dma_active_percent": 0.25, "spills": -1})
    kernels = [
        row(total_time_s=0.5, hardware_output="[8] f32"),
        row(min_ms=None, hardware_output="Traceback (most recent call last):\nRuntimeError: lost\n"),
        row(min_ms=1.0, cpu_sim={"passed": False}),
    ]
    rows = read(write(tmp_path / "b.json", {"kernels": kernels}))
    assert outcomes(rows) == [("ok", 0.5), ("run_error", None), ("wrong", None)]
    assert (rows[0].metrics, rows[1].error["summary"]) == ({"dma_active_percent": 25}, "RuntimeError: lost")
