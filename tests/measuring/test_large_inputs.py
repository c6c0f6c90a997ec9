"""Inputs that are mapped from their file, and outputs that are compared in pieces."""

import gc
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tuitune.workers.child.backend import WrongError
from tuitune.workers.child.checking.compare import compare
from tuitune.workers.child.checking.outputs import tree_of
from tuitune.workers.child.checking.tolerance import Tolerances, typical_size
from tuitune.workers.child.measuring import input_files


def test_large_arrays_are_mapped_and_outlast_a_release(tmp_path):
    whole = np.random.default_rng(0).random((1001, 403))
    stored = {"rows": whole, "columns": whole.T, "strided": whole[::2], "small": whole[0].copy()}
    input_files.store(stored, path := tmp_path / "inputs")
    loaded, release = input_files.load(path)
    release()
    assert all(np.array_equal(loaded[name], array) for name, array in stored.items())
    assert str(path) in Path("/proc/self/maps").read_text()
    del loaded, release
    gc.collect()
    assert str(path) not in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("transposed", [False, True])
def test_a_large_output_is_compared_whole_with_little_memory(transposed):
    wanted = np.random.default_rng(0).random((4000, 4000), np.float32) + 1
    got = wanted + 1
    got[3999, 3998] = 50
    if transposed:
        got, wanted = got.T, wanted.T
    tracemalloc.start()
    with pytest.raises(WrongError) as raised:
        compare({"y": tree_of(got)}, {"y": tree_of(wanted)}, Tolerances(), ["y"])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    place = "3998, 3999" if transposed else "3999, 3998"
    assert str(raised.value).startswith(f"16,000,000 of 16,000,000 values differ; worst: y[{place}] is 50")
    assert peak_bytes < wanted.nbytes * 0.75


def test_the_few_values_of_a_large_sparse_output_set_its_tolerance():
    expected = np.zeros(1 << 23, np.float32)
    expected[[5, 77_777, 8_000_001]] = 3
    assert typical_size(expected) == 3
