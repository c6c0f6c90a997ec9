"""A harness and a kernel whose arguments have random types, layouts and aliasing, all from the workload's SEED.

The kernel finds each value by its address, as C would. The reference makes its own arguments, and uses none of ours.
"""

import collections
import ctypes
import types

import numpy as np

from tuitune import Skip

FAULTS = ["one value", "last job", "no strides", "no aliasing", "clobbers", "beside", "returned", "index", "drops"]
TYPES = ["u1", "i2", ">i4", "i8", "f2", "f4", ">f8", "f8", "c8", "c16", "u1,f4", "i4,(2,)f8"]
# Well beyond the default tolerance of a float of so many bytes, and still small.
SLIPS = {2: 0.1, 4: 3e-3, 8: 3e-8}
Box = collections.namedtuple("Box", "label item")
WRAPPERS = [
    (lambda item: item, lambda held: held),
    (lambda item: [0, item], lambda held: held[1]),
    (lambda item: ({"deep": item},), lambda held: held[0]["deep"]),
    (lambda item: Box("box", item), lambda held: held.item),
    (lambda item: types.SimpleNamespace(item=item), lambda held: held.item),
]


def fields(array):
    return [array[name] for name in array.dtype.names] if array.dtype.names else [array]


def random_array(rng, shape, dtype):
    """Two views of the same memory and shape, of which the second is shifted by a value."""
    steps = [int(rng.choice([1, 1, 2, -1, -3])) for _ in shape]
    order = rng.permutation(len(shape))
    outer = [(length + 1) * abs(step) + 2 for length, step in zip(shape, steps, strict=True)]
    start = int(rng.choice([0, 0, 1, 8]))
    memory = np.zeros(start + int(np.prod(outer)) * dtype.itemsize, np.uint8)
    whole = memory[start:].view(dtype).reshape([outer[axis] for axis in order]).transpose(np.argsort(order))
    for part in fields(whole):
        part[...] = rng.uniform(1, 50, part.shape) * (1 + 0.5j if part.dtype.kind == "c" else 1)
    cut = whole[tuple(slice(1, -1) for _ in shape)][tuple(slice(None, None, step) for step in steps)]
    first, second = (cut[tuple(slice(shift, shift + length) for length in shape)] for shift in (0, 1))
    return (np.array(first, order=rng.choice(["C", "F"])), None) if rng.random() < 0.3 else (first, second)


def arguments(workload, _):
    rng = np.random.default_rng(workload["SEED"])
    made, jobs = {}, []
    for job in range(rng.integers(1, 4)):
        shape, dtype = rng.integers(1, 6, rng.integers(1, 4)).tolist(), np.dtype(TYPES[rng.integers(len(TYPES))])
        source, shifted = random_array(rng, shape, dtype)
        targets = [source, random_array(rng, shape, dtype)[0], *([shifted] * 2 if shifted is not None else [])]
        target, wrapping = targets[rng.integers(len(targets))], rng.integers(len(WRAPPERS), size=2).tolist()
        made[f"source{job}"], made[f"target{job}"] = WRAPPERS[wrapping[0]][0](source), WRAPPERS[wrapping[1]][0](target)
        jobs.append((tuple(wrapping), source.strides, target.strides))
    made["table"] = random_array(rng, [3], np.dtype("f8"))[0]
    return {**made, "jobs": tuple(jobs), "gain": np.complex64(2 + 1j), "seed": workload["SEED"]}


def reference(given):
    own = arguments({"SEED": given["seed"]}, None)
    returned = kernel(**own, FAULT="none")
    return {"return": returned} | {name: value for name, value in own.items() if name.startswith("target")}


def at(array, index, strides):
    address = array.ctypes.data + sum(place * stride for place, stride in zip(index, strides, strict=True))
    return np.frombuffer((ctypes.c_char * array.itemsize).from_address(address), array.dtype)


def slip(array):
    part = fields(array)[-1]
    index = tuple(length // 2 for length in part.shape)
    part[index] = part[index] + 1 if part.dtype.kind in "iu" else part[index] * (1 + SLIPS[part.real.itemsize])


def add_one(source, target, source_strides, target_strides):
    for index in np.ndindex(source.shape):
        read, written = at(source, index, source_strides), at(target, index, target_strides)
        for old, new in zip(fields(read), fields(written), strict=True):
            new[...] = old + 9


def kernel(jobs, table, gain, seed, FAULT, **arrays):
    for job, (wrapping, source_strides, target_strides) in enumerate(jobs):
        source, target = (WRAPPERS[wrapping[side]][1](arrays[f"{name}{job}"]) for side, name in enumerate(SIDES))
        fault = FAULT if job == len(jobs) - 1 else "none"
        if fault == "no strides":
            # It takes the values in the order in which they lie, or else backwards.
            source = np.ascontiguousarray(source.ravel("K")[::-1].reshape(source.shape))
            source_strides = source.strides
        if fault == "no aliasing":
            source = source.copy()
            source_strides = source.strides
        if fault != "last job":
            add_one(source, target, source_strides, target_strides)
    if FAULT in ("no strides", "no aliasing"):
        right = WRAPPERS[wrapping[1]][1](reference({"seed": seed})[f"target{job}"])
        if all(np.allclose(*parts, rtol=0.1) for parts in zip(fields(target), fields(right), strict=True)):
            raise Skip("This fault does next to nothing to these arguments")
    returned = {"scaled": [table * gain], "peak": (np.float32(table.max()), 100_000 + table.argmax())}
    if FAULT == "one value":
        slip(target)
    if FAULT == "clobbers":
        table[1] = np.nextafter(table[1], 0)
    if FAULT == "beside":
        at(table, [3], table.strides)[...] = 0
    if FAULT == "returned":
        slip(returned["scaled"][0])
    if FAULT == "index":
        returned["peak"] = returned["peak"][0], np.float32(returned["peak"][1] + 1)
    if FAULT == "drops":
        del returned["peak"]
    return returned


SIDES = ("source", "target")
