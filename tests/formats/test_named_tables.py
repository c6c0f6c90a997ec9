"""The tables of named tools, and which reader takes which file."""

import json
from pathlib import Path

import pytest

from tests.formats import samples
from tests.formats.result_files import PUBLIC, candidates, outcomes, read, write
from tests.formats.samples import SAMPLES
from tests.formats.test_exports import export
from tuitune.formats import scan
from tuitune.formats.files import HEAD_BYTES, head_of
from tuitune.formats.reader import Probe, ReadOptions
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import InputError
from tuitune.sources.opening import open_source, read_table


def table_of(tmp_path, content, name="t.csv", **options):
    return read_table(write(tmp_path / name, content), ReadOptions(**options))


def bests(table):
    return [verdict.best for verdict in verdicts(table)]


def claims(path):
    """The source of each reader that takes a file for its own format."""
    probes = [Probe(path, head_of(path, HEAD_BYTES), named, ReadOptions()) for named in (True, False)]
    readers = [reader for reader in scan.readers()[0] if not reader.last_resort]
    return [reader.source for reader in readers if any(map(reader.claim, probes))]


@pytest.mark.parametrize("name", SAMPLES)
def test_no_sample_and_no_export_of_it_is_taken_for_another_format(name, tmp_path):
    paths = [write(tmp_path / "run" / file, text) for file, text in SAMPLES[name].items()]
    sources = {reader.source for reader in scan.readers()[0] if not reader.last_resort}
    own = [source for source in sources if source in (name.split()[0], "nki-autotune" * name.startswith("nki"))]
    assert claims(paths[0]) == own
    assert all(claims(path) in ([], own) for path in paths[1:])
    table = read_table(tmp_path / "run")
    for format, expected in {"json": ["export"], "t4": ["t4"], "hexagon": ["hexagon"], "csv": []}.items():
        assert claims(write(tmp_path / f"export.{format}", export(table, format))) == expected


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public result files")
def test_no_public_file_is_taken_for_another_format():
    for path in filter(Path.is_file, PUBLIC.glob("*/**/*")):
        assert claims(path) in ([], [path.relative_to(PUBLIC).parts[0].replace("nki_", "nki-")]), path


@pytest.mark.parametrize(
    "content",
    [
        "tile,unroll,time_ms\n16.000000,2.000000,1.250000\n32.000000,2.000000,1.500000\n",
        "tile,mean (ms),std (ms)\n16.0,1.5,0.1\n",
        "n,triton_ms,torch_ms,speedup\n16.0,1.5,3.0,2.0\n",
        "name,iterations,real_time,cpu_time\na,1,2,3\n",
        "value,state\n1,ok\n",
        '[{"tile": 16, "time": 1.5}]',
        '[{"config": {"block_size_x": 16}, "time": 1.5}]',
        '{"name": "app", "schema": 1, "run": "x", "candidates": []}',
    ],
)
def test_a_scripts_own_results_are_no_named_format(content, tmp_path):
    assert claims(write(tmp_path / ("t.json" if content[0] in "[{" else "t.csv"), content)) == []


@pytest.mark.parametrize("name", [name for name, files in SAMPLES.items() if len(files) == 1])
def test_text_that_is_not_utf_8_is_refused(name, tmp_path):
    ((file, text),) = SAMPLES[name].items()
    place = len(text) - 4
    with pytest.raises(InputError, match="UTF-8"):
        read(write(tmp_path / file, text[:place].encode() + b"\xe9" + text[place:].encode()).parent)


@pytest.mark.parametrize("name", ["google_benchmark table", "helion", "optuna", "cutlass", "tunableop"])
def test_a_table_that_grows_by_lines_gives_what_a_fresh_read_gives(name, tmp_path):
    lines, path = SAMPLES[name]["t.csv"].splitlines(keepends=True), tmp_path / "t.csv"
    source = open_source(write(path, "".join(lines[:4])))
    for count in range(5, len(lines) + 1):
        fresh = read_table(write(path, "".join(lines[:count])))
        source.refresh()
        assert (candidates(source.table), verdicts(source.table)) == (candidates(fresh), verdicts(fresh))


def test_google_benchmark(tmp_path):
    rows = candidates(table_of(tmp_path, samples.GOOGLE_BENCHMARK_TABLE))
    assert outcomes(rows) == [("ok", 2e-6), ("run_error", None), ("skipped", None), ("ok", 5e-3), ("ok", 7e-9)]
    names = ["BM<int,2>", "BM_broken", "BM_avx/fast", "BM_rolling_median", "BM_only"]
    assert [row.params for row in rows] == [{"benchmark": name} for name in names]
    assert [row.workload for row in rows] == [{"arg1": 8}, {"arg1": 8}, {"arg1": "8k"}, {}, {}]
    assert (rows[0].metrics, rows[1].error["summary"]) == ({"GFlops": 2, "cpu_time_s": 2e-6}, "no device, sorry")
    early = 'Name;Iterations;Real_Time;CPU_Time;bytes_per_second;items_per_second;label\n"BM/1";9;1,5;1,5;;;'
    assert outcomes(candidates(table_of(tmp_path, early))) == [("ok", 1.5e-9)]


def test_helion(tmp_path):
    table = table_of(tmp_path, samples.HELION_TABLE)
    rows = candidates(table)
    assert outcomes(rows) == [("ok", 0.0025), ("wrong", None), ("timeout", None), ("ok", 0.003), ("benchmarking", None)]
    assert (rows[0].name, rows[0].params) == ("c1", {"block_sizes": "[8, None]", "num_warps": 4, "pid_type": "flat"})
    assert (rows[3].params, bests(table)) == ({"num_warps": -1}, [0, None])
    search = "1,0,started,,Config(a=1)\n2,0,ok,{},Config(a=1)\n"
    header = "config_index,generation,status,perf_ms,config\n"
    assert bests(table_of(tmp_path, header + search.format(1) + header + search.format(2))) == [0, 1]


def test_optuna(tmp_path):
    table = table_of(tmp_path, samples.OPTUNA_TABLE)
    assert bests(table) == [None] and "--objective 'value:max'" in table.facts.about.unranked
    assert [row.status for row in candidates(table)] == ["ok", "ok", "skipped", "run_error", "skipped", "benchmarking"]
    assert (repr(table.params_of(0)), table.names[1]) == ("{'kind': 'a,b', 'tile': 2}", "1")
    for objective, best in {"value:min": 0, "value:max": 1, "gflops:max": 1}.items():
        assert bests(table_of(tmp_path, samples.OPTUNA_TABLE, objective=objective)) == [best]
    several = "number,values_latency,values_size,params_a,state\n0,1,4,1,COMPLETE\n1,2,3,2,COMPLETE\n"
    assert bests(table_of(tmp_path, several)) == [None]
    assert bests(table_of(tmp_path, several, objective="size:min")) == [1]


@pytest.mark.parametrize("printed", ["", "   Runtime: 2.5, in ms\n" * 200 + "CSV Results:\n\n"])
def test_cutlass(tmp_path, printed):
    table = table_of(tmp_path, printed + samples.CUTLASS_TABLE, "profile.txt")
    rows = candidates(table)
    assert outcomes(rows) == [("ok", 0.0025), ("ok", 0.0015), ("wrong", None), ("run_error", None), ("skipped", None)]
    assert (rows[1].workload, bests(table)) == ({"m": 64, "A": "f16:row"}, [1, None])
    assert rows[1].params == {"Provider": "CUTLASS", "Operation": "a", "split_k_slices": 2, "cta_m": 128}
    assert "error_internal" in rows[3].error["summary"]


def test_tunableop(tmp_path):
    table = table_of(tmp_path, samples.TUNABLEOP_TABLE)
    rows = candidates(table)
    assert (outcomes(rows), bests(table)) == ([("ok", 0.0005), ("run_error", None), ("ok", None)], [0, None, None])
    assert (rows[0].params, rows[0].workload["signature"]) == ({"solution": "Gemm_Rocblas_-9"}, "tn_8_8_8")
    assert table.facts.environment == {"PT_VERSION": "2.7.0"}


@pytest.mark.parametrize(
    ("header", "objective", "expected", "time_s"),
    [
        ("M,N,Mine,Torch (jit)", None, [None, None], None),
        ("M,N,Mine,Theirs", "tflops:max", [1, 2], None),
        ("M,N,Mine,Torch (jit)", "time_us", [0, 3], 3e-6),
        ("M,N,Mine (GB/s),Torch (jit) (GB/s)", None, [None, None], None),
        ("M,N,Mine (GB/s),Torch (jit) (GB/s)", "rate:max", [1, 2], None),
        ("M,N,Mine (ms),Torch (jit) (ms)", None, [0, 3], 3e-3),
    ],
)
def test_triton_report(tmp_path, header, objective, expected, time_s):
    table = table_of(tmp_path, f"{header}\n256.0,8.0,3.0,3.5\n512.0,8.0,9.5,9.0\n", objective=objective)
    first = table.candidate(0)
    assert (bests(table), first.time_s, first.params) == (expected, time_s, {"provider": "Mine"})
    assert repr(first.workload) == "{'M': 256, 'N': 8}"
    assert ("--objective" in table.facts.about.unranked) == (expected[0] is None)


def test_triton_reports_times_are_not_taken_for_a_rate(tmp_path):
    with pytest.raises(InputError, match="no column 'tflops'"):
        table_of(tmp_path, SAMPLES["triton_report"]["t.csv"], objective="tflops:max")


@pytest.mark.parametrize("sort_keys", [False, True])
def test_kernel_tuners_list_alone_and_with_its_environment(tmp_path, sort_keys):
    overheads = {"compile_time": 5.0, "verification_time": 0, "benchmark_time": 1.0, "timestamp": "now"}
    results = [
        {"threads": 32, "__error__": "CompilationFailedConfig", **overheads},
        {"threads": 64, "time": 2.0, "times": [2.0], **overheads, "GFLOP/s": 7.5},
        {"threads": 96, "time": "", **overheads},
    ]
    for saved in (results, [results, {"device_name": "gpu", "problem_size": [8, 8]}]):
        rows = candidates(table_of(tmp_path, json.dumps(saved, sort_keys=sort_keys), "t.json"))
        assert outcomes(rows) == [("compile_error", None), ("ok", 0.002), ("run_error", None)]
        assert [row.params for row in rows] == [{"threads": count} for count in (32, 64, 96)]
        assert rows[1].metrics == {"GFLOP/s": 7.5, "compile_time_s": 0.005}


def test_hyperfines_sizes_are_not_ranked_together(tmp_path):
    def report(name):
        runs = [(program, size) for size in (1, 10) for program in (2, 1)]
        results = [{"command": f"{p} {size}", "mean": p * size, "parameters": {name: str(size)}} for p, size in runs]
        return {"results": results}

    assert "--workload-column n" in table_of(tmp_path, report("n"), "t.json").facts.about.unranked
    assert bests(table_of(tmp_path, report("n"), "t.json", workload_columns=("n",))) == [1, 3]
    assert bests(table_of(tmp_path, report("n"), "t.json", roles=(("n", "parameter"),))) == [1]
    assert bests(table_of(tmp_path, report("input_size"), "t.json")) == [1, 3]
    assert bests(table_of(tmp_path, report("threads"), "t.json")) == [1]


def test_hexagons_problems_and_folders(tmp_path):
    header = "N\tIO_TENSOR_MEM_SCOPE\trow_status\ttimings_median_usecs\thost_files_dir_path\n"
    log = write(tmp_path / "b/out.log", "done")
    source = open_source(write(tmp_path / "t.csv", header + "1\tglobal\tSUCCESS\t1\ta\n2\tvtcm\tSUCCESS\t2\tb\n"))
    assert (source.table.params_of(1), bests(source.table)) == ({"IO_TENSOR_MEM_SCOPE": "vtcm"}, [0, 1])
    assert source.details(1).files == [log]
