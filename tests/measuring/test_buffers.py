"""A candidate's copies of the arguments."""

import collections
import dataclasses
import pickle

import numpy as np
import pytest

from tuitune.backends import CandidateError, UnavailableError
from tuitune.workers.child.measuring.buffers import MAX_FENCED_REGIONS, Buffers
from tuitune.workers.child.measuring.pristine import Pristine

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Layer:
    weights: np.ndarray
    steps: int = 0


def buffers_of(**arguments):
    return Buffers(pickle.loads(pickle.dumps(Pristine.of(arguments))))


def test_views_keep_their_strides_their_alignment_and_what_they_share():
    grid, raw = np.arange(120.0).reshape(10, 12), np.zeros(9000, np.uint8)
    start = -raw.ctypes.data % 4096
    given = {
        "grid": grid,
        "inner": grid[1:-1, 1:-1],
        "back": grid[::-1, ::-2].T,
        "repeated": np.broadcast_to(np.arange(3), (4, 3)),
        "on_a_page": raw[start : start + 64].view(np.float32),
        "askew": np.ones(9, np.float32)[1:],
        "none": np.zeros((0, 3)),
        "one": np.array(2.5),
    }
    made = buffers_of(**given).arguments
    for name, array in given.items():
        assert (made[name].strides, made[name].tolist()) == (array.strides, array.tolist())
        assert not np.shares_memory(made[name], array)
    assert made["inner"].ctypes.data - made["grid"].ctypes.data == 13 * 8
    assert (made["grid"].ctypes.data % 256, made["on_a_page"].ctypes.data % 4096) == (0, 0)
    assert made["askew"].ctypes.data % 16 == 4


def test_the_halo_of_a_view_can_be_read_and_not_written():
    buffers = buffers_of(inner=np.arange(100.0).reshape(10, 10)[1:-1, 1:-1])
    beyond = np.lib.stride_tricks.as_strided(buffers.arguments["inner"], (9, 9))
    assert beyond[8, 8] == 99
    buffers.arguments["inner"][:] = 0
    buffers.check_fences()
    beyond[0, 8] = 0
    with pytest.raises(CandidateError, match="out of bounds, beside the view 'inner'"):
        buffers.check_fences()


@pytest.mark.parametrize(
    ("value", "change", "read"),
    [
        ([np.ones(3)], lambda value: value[0].fill(0), lambda value: value[0].tolist()),
        ([np.ones(3)], lambda value: value.__setitem__(0, np.zeros(3)), lambda value: value[0].tolist()),
        ({"a": Pair(1, np.ones(3))}, lambda value: value["a"].right.fill(0), lambda value: value["a"].right.tolist()),
        ([3, 1, 2], list.sort, list),
        ({1, 2}, set.clear, sorted),
        (bytearray(b"ab"), bytearray.reverse, bytes),
        (Layer(np.ones(3)), lambda value: value.weights.fill(0), lambda value: value.weights.tolist()),
        (Layer(np.ones(3)), lambda value: setattr(value, "steps", 1), lambda value: value.steps),
        (np.array(["b", "a"], object), np.ndarray.sort, list),
        (np.ma.array([1, 2], mask=[0, 1]), lambda value: value.mask.fill(False), lambda value: value.tolist()),
    ],
)
def test_a_change_inside_a_container_is_seen_and_undone(value, change, read):
    buffers = buffers_of(other=np.ones(3), value=value)
    own = buffers.arguments["value"]
    assert (type(own), buffers.changed()) == (type(value), [])
    change(own)
    assert (buffers.changed(), buffers.changed(apart_from=["value"])) == (["value"], [])
    assert read(own) != read(value)
    buffers.restore()
    assert (read(own), buffers.changed()) == (read(value), [])


def test_a_change_through_one_view_is_not_held_against_another():
    line = np.arange(8.0)
    buffers = buffers_of(line=line, tail=line[4:], even=line[::2])
    buffers.arguments["line"][5] = -1
    assert (buffers.changed(), buffers.changed(apart_from=["tail"])) == (["line", "tail"], [])
    buffers.arguments["line"][0] = -1
    assert buffers.changed(apart_from=["tail"]) == ["line", "even"]


def test_other_values_are_loaded_at_the_same_addresses():
    buffers = buffers_of(x=[np.zeros(4)[::2]], n=2)
    array, other = buffers.arguments["x"][0], Pristine.of({"x": [np.ones(4)[::2]], "n": 2})
    assert buffers.can_load(other)
    assert not buffers.can_load(Pristine.of({"x": [np.ones(4)[::2]], "n": 3}))
    assert not buffers.can_load(Pristine.of({"x": [np.ones(2)], "n": 2}))
    buffers.load(other)
    assert (array.tolist(), buffers.changed()) == ([1, 1], [])


def test_more_arrays_than_can_have_guard_pages():
    buffers = buffers_of(rows=[np.full(2, row) for row in range(MAX_FENCED_REGIONS + 2)])
    np.lib.stride_tricks.as_strided(buffers.arguments["rows"][-1], (3,))[2] = 0
    with pytest.raises(CandidateError, match="past the end of 'rows'"):
        buffers.check_fences()


def test_an_argument_that_cannot_be_copied_is_named():
    with pytest.raises(UnavailableError, match="the argument 'step' cannot be copied"):
        Pristine.of({"x": np.ones(2), "step": (each for each in ())})
