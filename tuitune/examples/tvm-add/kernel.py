import numpy as np
import tvm
from tvm import te
from tvm.script import tirx as T

from tuitune import Skip

# The width of a Hexagon HVX register.
VECTOR_BYTES = 128


def with_te(shape, dtype):
    left, right = te.placeholder(shape, dtype, "left"), te.placeholder(shape, dtype, "right")
    total = te.compute(shape, lambda i, j: left[i, j] + right[i, j], name="total")
    return te.create_prim_func([left, right, total])


def with_tvmscript(shape, dtype):
    vectors, lanes = shape

    @T.prim_func(s_tir=True)
    def add(left: T.Buffer(shape, dtype), right: T.Buffer(shape, dtype), total: T.Buffer(shape, dtype)):
        for vector, lane in T.grid(vectors, lanes):
            with T.sblock("total"):
                i, j = T.axis.remap("SS", [vector, lane])
                total[i, j] = left[i, j] + right[i, j]

    return add


def add(params, workload):
    if params["mem_scope"] == "global.vtcm" and tvm.target.Target.current().kind.name != "hexagon":
        raise Skip("only a Hexagon target has VTCM")
    dtype = workload["dtype"]
    shape = (workload["num_vectors"], VECTOR_BYTES // np.dtype(dtype).itemsize)
    builder = {"te": with_te, "tvmscript": with_tvmscript}[params["builder"]]
    schedule = tvm.s_tir.Schedule(builder(shape, dtype))
    block = schedule.get_sblock("total")
    schedule.vectorize(schedule.get_loops(block)[1])
    if params["mem_scope"] != "global":
        schedule.cache_read(block, 0, params["mem_scope"])
    return schedule
