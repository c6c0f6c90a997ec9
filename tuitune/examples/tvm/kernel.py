import tvm
from tvm import te


def matmul(params, workload):
    """Returns a schedule. An IRModule, a PrimFunc or a list of TE tensors would do too."""
    m, n, k = workload["M"], workload["N"], workload["K"]
    left, right = te.placeholder((m, k), name="left"), te.placeholder((k, n), name="right")
    depth = te.reduce_axis((0, k), name="depth")
    product = te.compute((m, n), lambda i, j: te.sum(left[i, depth] * right[depth, j], depth), name="product")

    schedule = tvm.s_tir.Schedule(te.create_prim_func([left, right, product]))
    block = schedule.get_sblock("product")
    i, j, k = schedule.get_loops(block)
    i_outer, i_inner = schedule.split(i, [None, params["TILE_I"]])
    j_outer, j_inner = schedule.split(j, [None, params["TILE_J"]])
    k_outer, k_inner = schedule.split(k, [None, params["TILE_K"]])
    schedule.reorder(i_outer, j_outer, k_outer, k_inner, i_inner, j_inner)
    schedule.unroll(k_inner)
    schedule.unroll(i_inner)
    schedule.vectorize(j_inner)
    schedule.decompose_reduction(block, k_outer)
    return schedule
