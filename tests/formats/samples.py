"""One small run for each reader, as its files' names and text. The values are invented."""

import json

from tests.formats.result_files import (
    SHARK_ANALYSIS,
    failed_trial,
    kernel_tuner,
    metaschedule_record,
    nki_metrics,
    nki_row,
    shark_log,
    t4_result,
)

_REPETITION = {"name": "BM/8", "run_name": "BM/8", "run_type": "iteration", "repetitions": 1, "time_unit": "us"}
_NKI_KERNEL = {"kernel_name": "k.py", "kernel_path": "k/k.py", "hardware_output": "[8] f32"}
DOCUMENTS = {
    "kernel_tuner": json.loads(
        kernel_tuner(
            [
                {"block": 32, "time": 2.5, "times": [2.25, 2.75], "compile_time": 9.5, "GFLOP/s": 3.5},
                {"block": 64, "time": "RuntimeFailedConfig"},
                {"block": 96, "time": 1e20},
            ],
            problem_size=[8, 8],
            objective="time",
        )
    ),
    "t4": {
        "metadata": {"timeunit": "ms"},
        "results": [t4_result("correct", 5.5, "ms", [5, 6]) | {"workload": {"N": 8}}, t4_result("compile", 0)],
    },
    "triton": {
        "key": ["64", "float16"],
        "configs_timings": [[{"kwargs": {"BLOCK": 8}, "num_warps": 4}, [2.5, 1.5, 3.5]], [{}, [float("inf")] * 3]],
    },
    "google_benchmark": {
        "context": {"num_cpus": 1},
        "benchmarks": [
            _REPETITION | {"real_time": 1.5, "cpu_time": 1.25, "bytes": 4, "error_occurred": False},
            _REPETITION | {"real_time": 1.5, "run_type": "aggregate", "aggregate_name": "mean"},
            {"name": "BM_b", "real_time": 0, "error_occurred": True, "error_message": "no device"},
        ],
    },
    "hyperfine": {
        "results": [
            {"command": "a", "mean": 0.5, "times": [0.25, 0.75], "exit_codes": [0, 0], "memory_usage_byte": [9, 10]},
            {"command": "b", "mean": 0.25, "exit_codes": [1], "parameters": {"n": "2"}},
        ]
    },
    "raptor": {
        "generated_candidates": 2,
        "selection": "a",
        "candidates": [{"id": "a", "eligible": True, "spatial_cost": {"cycles": 12}}, {"id": "b", "eligible": False}],
    },
    "nki_metrics": nki_metrics(
        [
            nki_row(0, neff="f.neff", min_ms=2.5, correctness_result=True, data_type="float32"),
            nki_row(1, neff="f.neff", min_ms=1.5, correctness_result=False),
            nki_row(2, error="RuntimeError: no room"),
        ]
    ),
    "nki_results": {
        "metadata": {"num_kernels": 3},
        "kernels": [
            _NKI_KERNEL | {"total_time_s": 0.5, "correct": True},
            _NKI_KERNEL | {"total_time_s": None},
            _NKI_KERNEL | {"min_ms": 1.5, "cpu_sim": {"passed": False}},
        ],
    },
}
SAMPLES = {name: {"results.json": json.dumps(document)} for name, document in DOCUMENTS.items()} | {
    "table": {
        "t.csv": 'tile,workload.N,op,time_ms,gflops,status,error\n16,8,sum,1.25,4.5,ok,\n8,8,max,,,fail,"a\nb"\n'
    },
    "saved table": {"t.csv": "Sweep;;\n\ntile;time;correct\n;[us];\n2.048;1.250,5;yes\n4;3 ms;no\nTotal;1;\n"},
    "hexagon": {
        "t.csv": "n\trow_status\ttimings_median_usecs\thost_files_dir\tcomments\n1\tSUCCESS\t2.5\to\t\n2\tSKIP\t\t\tx\n"
    },
    "hyperfine table": {"t.csv": "command,mean,stddev,user,system,parameter_n\na 1,0.5,0,0,0,1\n"},
    "shark table": {"t.csv": SHARK_ANALYSIS},
    "nki with a profile": {
        "results.json": json.dumps(DOCUMENTS["nki_results"]),
        "k/profile_summary.json": '{"dma_percent": 0.25, "spills": -1}',
    },
    "metaschedule": {
        "database_tuning_record.json": metaschedule_record(0, [4, 2], [1.5, 2])
        + metaschedule_record(0, [2, 1], [1e10]),
        "logs/a.task_0_main.log": failed_trial(0, 2, "building:", "LocalBuilder: Traceback\nValueError: no", [2, 1]),
    },
    "shark": {
        "autotune_mm.log": shark_log(
            "DEBUG - Input Arguments:",
            "DEBUG - compile()",
            "DEBUG - Compiling candidate 1 with spec: x",
            "WARNING - Command 'iree-compile -o=compiled/3.vmfb' timed out after 16 seconds.",
            "WARNING - Hash value 'ab' collided at candidate [1, 4].",
            "DEBUG - benchmark()",
            "DEBUG - Benchmark time of candidate 0: 90.5 us",
            "DEBUG - Benchmark time of candidate 0: 91.5 us",
            "INFO - Benchmark of candidate 2 timed out after 1.2 seconds.",
            "INFO - Candidate 1 time: 12.5 us",
            "INFO - Top dispatch candidates: [1]",
        ),
        "mm_candidate_analysis.csv": SHARK_ANALYSIS,
    },
    "shark of 2024": {
        "output.log": "===== All Dispatch Benchmark Results =====\n1\tMean Time: 0.4\nCandidate 3 not incompleted\n"
        "0.435\tt/1.mlir\tt/1_spec.mlir\nBenchmarking: t/unet_candidate_1.vmfb on device hip://0: 57\n",
        "candidates/1_config.mlir": "tile_sizes = [[64, 32]], subgroup_size = 64, mma_kind = #gpu.layout<MFMA>",
    },
}
