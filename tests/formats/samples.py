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
GOOGLE_BENCHMARK_TABLE = """\
Running ./bench
Load Average: 0.45, 0.43, 0.18
name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,error_message,"GFlops"
"BM<int,2>/8",100,1,1,us,,,"a ""b"", c",,,2
"BM<int,2>/8",100,3,3,us,,,,,,2
"BM<int,2>/8_mean",2,2,2,us,,,,,,2
"BM<int,2>/8_cv",2,0.01,0.01,,,,,,,0
"BM<int,2>/8_least",2,0.5,0.5,us,,,,,,2
"BM<int,2>_BigO",,0.01,0.01,N,,,,,,
the program says, hello
"BM_broken/8",,,,,,,,true,"no device, sorry"
"BM_broken/8",100,0.1,0.1,us,,,,,,2
"BM_avx/fast/8k",,,,,,,,false,"no AVX"
"BM_rolling_median",100,5,5,ms,,,,,,2
"BM_only_mean",3,7,7,ns,,,,,,2
"BM_only_median",3,6,6,ns,,,,,,2
"BM_only_stddev",3,0.1,0.1,ns,,,,,,2
"""
HELION_TABLE = """\
run_id,timestamp_s,config_id,generation,status,perf_ms,compile_time_s,config
a1,0.1,c1,0,started,,0.25,"Config(block_sizes=[8, None], num_warps=4, pid_type='flat')"
a1,0.1,c2,0,started,,0.25,Config(num_warps=8)
a1,0.2,c2,0,accuracy_error,0.001000,0.25,Config(num_warps=8)
a1,0.3,c1,0,ok,2.500000,0.25,"Config(block_sizes=[8, None], num_warps=4, pid_type='flat')"
a1,0.4,c3,1,timeout,,,Config(num_warps=16)
a1,0.5,c4,1,error,,,Config(num_warps=-1)
a1,0.6,c4,1,deduplicated,3.000000,,Config(num_warps=-1)
b2,0.1,c2,0,started,,0.25,Config(num_warps=8)
"""
OPTUNA_TABLE = """\
,number,value,duration,params_kind,params_tile,user_attrs_gflops,system_attrs_constraints,state
0,0,2.0,0 days 00:00:00.5,"a,b",2.0,4.0,"(-1.0,)",COMPLETE
1,1,3.0,0 days 00:00:00.1,c,,6.0,"(0.0,)",COMPLETE
2,2,-5.0,0 days 00:00:00.1,c,1.0,2.0,,PRUNED
3,3,,0 days 00:00:00.1,c,4.0,8.0,,FAIL
4,4,9.0,0 days 00:00:00.1,c,5.0,8.0,"(0.5,)",COMPLETE
5,5,,,,3.0,,,RUNNING
"""
CUTLASS_TABLE = """\
Problem,Provider,OperationKind,Operation,Disposition,Status,m,A,split_k_slices,cta_m,Bytes,Runtime,GB/s,GFLOPs
1,CUTLASS,gemm,a,passed,success,64,f16:row,1,128,9,2.5,1.5,3.5
1,CUTLASS,gemm,a,not_verified,success,64,f16:row,2,128,9,1.5,1.5,3.5
1,CUTLASS,gemm,b,incorrect,success,64,f16:row,1,256,9,0.5,1.5,3.5
2,CUTLASS,gemm,a,passed,error_internal,32,f16:row,1,128,9,0.25,1.5,3.5
2,CUTLASS,gemm,b,not_supported,error_not_supported,32,f16:row,1,256,9,0,,
"""
TUNABLEOP_TABLE = """\
Validator,PT_VERSION,2.7.0
GemmTunableOp_Half_TN,tn_8_8_8,Gemm_Rocblas_-9,0.5,BLAS_PARAMS: { M: 8, N: 8 }
GemmTunableOp_Half_TN,tn_8_8_8,Default,0.25
GemmTunableOp_Half_TN,tn_9_9_9,Default,inf
GemmTunableOp_Half_NN,nn_8_8_8,Default
"""
SAMPLES = {name: {"results.json": json.dumps(document)} for name, document in DOCUMENTS.items()} | {
    "table": {
        "t.csv": 'tile,workload.N,op,time_ms,gflops,status,error\n16,8,sum,1.25,4.5,ok,\n8,8,max,,,fail,"a\nb"\n'
    },
    "saved table": {"t.csv": "Sweep;;\n\ntile;time;correct\n;[us];\n2.048;1.250,5;yes\n4;3 ms;no\nTotal;1;\n"},
    "hexagon": {
        "t.csv": "n\trow_status\ttimings_median_usecs\thost_files_dir\tcomments\n1\tSUCCESS\t2.5\to\t\n2\tSKIP\t\t\tx\n"
    },
    "hyperfine table": {"t.csv": "command,mean,stddev,user,system,parameter_n\na 1,0.5,0,0,0,1\n"},
    "google_benchmark table": {"t.csv": GOOGLE_BENCHMARK_TABLE},
    "helion": {"t.csv": HELION_TABLE},
    "optuna": {"t.csv": OPTUNA_TABLE},
    "cutlass": {"t.csv": CUTLASS_TABLE},
    "tunableop": {"t.csv": TUNABLEOP_TABLE},
    "triton_report": {"t.csv": "M,cuBLAS (ms),Triton (ms)\n256.0,3.5,3.0\n512.0,,9.5\n"},
    "kernel_tuner list": {"t.json": '[{"block_size_x": 32, "time": 2.5}, {"block_size_x": 64, "time": 1e20}]'},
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
    "records in lines": {
        "r.jsonl": '{"id": "a", "config": {"tile": 8}, "time_ms": 1.5, "status": "ok"}\n'
        '{"id": "b", "config": {"tile": 16}, "status": "failed", "error": "too large"}\n'
    },
    "records in a list": {
        "r.json": '{"results": [{"params": {"tile": 8}, "times_us": [1, 2]}, {"params": {"tile": 9}, "error": "no"}]}'
    },
    "folders": {
        "cand_1/result.json": '{"params": {"tile": 8}, "time_ms": 1.5}',
        "cand_2/config.yaml": "tile: 16\n",
        "cand_2/compile.log": "k.c:1:1: error: too large\n",
    },
    "shark of 2024": {
        "output.log": "===== All Dispatch Benchmark Results =====\n1\tMean Time: 0.4\nCandidate 3 not incompleted\n"
        "0.435\tt/1.mlir\tt/1_spec.mlir\nBenchmarking: t/unet_candidate_1.vmfb on device hip://0: 57\n",
        "candidates/1_config.mlir": "tile_sizes = [[64, 32]], subgroup_size = 64, mma_kind = #gpu.layout<MFMA>",
    },
}
