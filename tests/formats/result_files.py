"""Small result files with invented values, laid out as each tool writes them."""

import json
import os
import time
from pathlib import Path

import pytest

from tuitune.formats.reader import ReadOptions
from tuitune.sources.opening import read_table

PUBLIC = Path(__file__).parents[3] / "shared" / "results"
needs_public_files = pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public result files")


def write(path, content, age_s=3600):
    """A file whose writer stopped long ago."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (time.time() - age_s,) * 2)
    return path


def candidates(table):
    return [table.candidate(row) for row in range(len(table))]


def read(path, time_column=None):
    return candidates(read_table(path, ReadOptions(time_column)))


def outcomes(rows):
    return [(row.status, row.time_s and float(f"{row.time_s:.12g}")) for row in rows]


def kernel_tuner(entries, closed=True, **header):
    header = {"device_name": "gpu", "kernel_name": "add", "tune_params_keys": ["block"], **header}
    lines = [f'\n"{entry["block"]}": {json.dumps(entry)},' for entry in entries]
    text = json.dumps(header, indent="")[:-2] + ',\n"cache": {' + "".join(lines)
    return text.removesuffix(",") + "}\n}" if closed else text


def metaschedule_record(task, tiles, run_secs):
    instructions = [
        ["GetBlock", [], ["C", "main"], ["b0"]],
        ["SamplePerfectTile", ["l1"], [2, 64], ["v2", "v3"]],
        ["SampleCategorical", [], [[0, 16, 64], [0.3, 0.3, 0.4]], ["v4"]],
    ]
    trace = [instructions, [[1, tiles], [2, 1]]]
    return json.dumps([task, [trace, run_secs, {"kind": "llvm"}, [["TENSOR", "float32", [8, 4]]]]]) + "\n"


def nki_row(index, **fields):
    return {
        "index": index,
        "kernel": ["gemm.py", "gemm"],
        "input_tensor_shapes": [[8, 8], [8, 8]],
        "compiler_flags": "",
        "cache_dir": f"/elsewhere/gemm/8x8_8x8/id{index}",
        "kernel_kwargs": {"config": {"TILE": index + 1}},
        **fields,
    }


def nki_metrics(rows):
    return {"metadata": {"error_types": {}, "main_metric": "min_ms"}, "results": rows}


def shark_log(*messages):
    return "".join(f"2025-11-03 10:00:00,123 - {message}\n" for message in messages)


def failed_trial(task, trial, stage, message, tiles):
    return (
        f"2024-05-01 10:00:00 [INFO] [task_scheduler.cc:121] [Task #{task}: main] "
        f"Trial #{trial}: Error in {stage}\n"
        f"{message}\n# from tvm.script import ir as I\nclass Module: ...\n"
        f"v2, v3 = sch.sample_perfect_tile(loop=l1, n=2, max_innermost_factor=64, decision={tiles})\n"
        "v4 = sch.sample_categorical(candidates=[0, 16, 64], probs=[0.3, 0.3, 0.4], decision=1)\n"
    )


def t4_result(invalidity, value, unit="", runtimes=()):
    return {
        "configuration": {"x": 1},
        "times": {"runtimes": list(runtimes)},
        "invalidity": invalidity,
        "correctness": 1,
        "measurements": [{"name": "time", "value": value, "unit": unit}],
        "objectives": ["time"],
    }


SHARK_ANALYSIS = """\
gen_id,candidate_id,knob_M,knob_tile_m,to_compile,compile_status,to_benchmark,benchmark_device_id,\
benchmark_status,benchmark_time_us,benchmark_speedup
1,1,64,16,True,True,True,hip://0,True,12.5,0.5
2,2,64,32,True,True,True,hip://0,False,,inf
3,3,64,48,True,False,False,,False,,
4,4,64,64,True,True,False,,False,,
5,5,64,80,True,True,True,,False,,
6,,64,96,False,False,False,,False,,
"""
