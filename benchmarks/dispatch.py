"""How well and how quickly `tuitune dispatch` fits its rule.

python benchmarks/dispatch.py seen      the forecasts alone, from the seen shapes: choose constants by these
python benchmarks/dispatch.py unseen    the scores on the unseen shapes, and whether Python and C agree there
python benchmarks/dispatch.py speed     the times of a fit and of `choose`
python benchmarks/dispatch.py keys      how soon the shapes view answers a key
"""

import itertools
import json
import math
import random
import statistics
import subprocess
import sys
import timeit

import numpy as np
from common import SHARED, TUITUNE, Pty, scratch, timed

import tuitune
from tuitune.model import events
from tuitune.model.candidate import Failure, Status
from tuitune.store.journal import JournalWriter
from tuitune.store.run_directory import RunDirectory

FILES = ("mixed", "matmul", "vision")
KEEPS = (4, 8)


def path_of(name, part):
    return SHARED / f"shapes/{name}-A100-{part}.csv.gz"


def shapes_of(path):
    """Each workload, with its configurations' times."""
    found = {}
    for each in tuitune.open_run(path).candidates():
        found.setdefault(json.dumps(each.workload), {})[json.dumps(each.params)] = each.time_s
    return [(json.loads(workload), times_s) for workload, times_s in found.items()]


def module_of(dispatch):
    names = {}
    exec(dispatch.export("python"), names)
    return names


def choices_in_c(folder, dispatch, workloads):
    (folder / "rule.h").write_text(dispatch.export("c"))
    calls = "".join(f'printf("%d ", choose_index({json.dumps(list(each.values()))[1:-1]}));' for each in workloads)
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "rule.h"\nint main(void) {{ {calls} }}')
    subprocess.run(["cc", "main.c"], cwd=folder, check=True)
    return list(map(int, subprocess.check_output(["./a.out"], cwd=folder).split()))


def seen(folder):
    for keep in KEEPS:
        shares = [tuitune.open_run(path_of(name, "seen")).dispatch(keep).expected_share for name in FILES]
        print(f"keeping {keep}:", *(f"{share:.4f}" for share in shares), f"mean {np.mean(shares):.4f}")


def unseen(folder):
    for keep in KEEPS:
        scores = []
        for name in FILES:
            dispatch, shapes = (
                tuitune.open_run(path_of(name, "seen")).dispatch(keep),
                shapes_of(path_of(name, "unseen")),
            )
            module, workloads = module_of(dispatch), [workload for workload, _ in shapes]
            chosen = [module["choose"](**workload) for workload in workloads]
            shares = [min(t.values()) / t[json.dumps(params)] for params, (_, t) in zip(chosen, shapes, strict=True)]
            scores.append(statistics.geometric_mean(shares))
            agree = choices_in_c(folder, dispatch, workloads) == list(map(module["CONFIGS"].index, chosen))
            leaves = json.loads(dispatch.export("json"))["leaves"]
            print(
                f"{name}, keeping {keep}: {scores[-1]:.4f}, forecast {dispatch.expected_share:.4f} "
                f"({dispatch.expected_share - scores[-1]:+.4f}), {leaves} leaves, "
                f"C {'agrees' if agree else 'DISAGREES'} on {len(workloads)} shapes"
            )
        print(f"mean, keeping {keep}: {np.mean(scores):.4f}")


def write_run(path, workload_count, config_count):
    """Made-up times of a tiled matrix product: padding and too few tiles cost time, and the largest tiles fail."""
    draw = random.Random(0)
    workloads = [{key: int(2 ** draw.uniform(3, 13)) for key in "MNK"} for _ in range(workload_count)]
    tiles = (16, 32, 64, 128, 256)
    space = list(itertools.product(tiles, tiles, tiles[:4], (1, 2, 3, 4, 5)))
    names = ["TILE_M", "TILE_N", "TILE_K", "STAGES"]
    configs = [dict(zip(names, values, strict=True)) for values in sorted(draw.sample(space, config_count))]
    run = RunDirectory.claim(path, "")
    run.begin_journal()
    writer = JournalWriter(run.journal, run.journal.stat().st_size)
    writer.append([events.Described(name="made up", parameters=names, workloads=workloads)])
    for row, ((index, shape), params) in enumerate(itertools.product(enumerate(workloads), configs)):
        rows, columns, depth, stages = params.values()
        waves = math.ceil(math.ceil(shape["M"] / rows) * math.ceil(shape["N"] / columns) / 108)
        step_s = 1e-12 * depth * (rows * columns + 40 * (rows + columns) / stages**0.5) + 2e-8
        time_s = (waves * (math.ceil(shape["K"] / depth) + stages) * step_s + 2e-6) * draw.lognormvariate(0, 0.02)
        ended = events.Ended(id=row, status=Status.OK, time_s=time_s)
        if (rows + columns) * depth * stages > 80_000:
            ended = events.Ended(id=row, status=Status.RUN_ERROR, error=Failure("benchmark", "out of shared memory"))
        writer.append([events.Proposed(row, index, params), ended])
    writer.append([events.StateChanged("finished", 1.0)])
    writer.close()
    return path


def speed(folder):
    """A fit's time is the whole command's, with its start and the forecast for each K."""
    for name in FILES:
        fit_s = timed([*TUITUNE, "dispatch", path_of(name, "seen"), "--keep", "8"])
        choose = module_of(tuitune.open_run(path_of(name, "seen")).dispatch(8))["choose"]
        names = {"choose": choose, "workloads": [workload for workload, _ in shapes_of(path_of(name, "seen"))]}
        loop_s = min(timeit.repeat("for each in workloads: choose(**each)", globals=names, number=20))
        print(f"{name}: a fit takes {fit_s:.1f} s, and choose {loop_s / 20 / len(names['workloads']) * 1e6:.2f} µs")
    large = write_run(folder / "large", 2000, 500)
    print(f"2,000 workloads by 500 configurations: {timed([*TUITUNE, 'dispatch', large, '--keep', '8']):.1f} s")


def keys(folder):
    for workload_count, config_count in ((12, 30), (2000, 500)):
        pty = Pty([*TUITUNE, write_run(folder / str(workload_count), workload_count, config_count)])
        pty.wait_for(f"{workload_count * config_count:,}/{workload_count * config_count:,}")
        opened = pty.send("6")
        print(f"{workload_count:,} by {config_count}: the map shows after {pty.wait_for('Keeping 4') - opened:.2f} s")
        presses = {
            "move": [("j", "2 of "), ("k", "1 of ")] * 50,
            "to the end and back": [("G", f"{workload_count:,} of "), ("g", "1 of ")] * 20,
            "sort": [("s", "Sorted by")] * 24,
            "keep more or fewer, to the first answer": [("+", "ing 5"), ("-", "ing 4")] * 10,
            "keep more or fewer, to the new marks": [("+", "Keeping 5"), ("-", "Keeping 4")] * 10,
        }
        for what, pairs in presses.items():
            taken_s = []
            for key, answer in pairs:
                pty.idle(random.uniform(0.05, 0.1) + 0.5 * (key in "+-"))
                pressed = pty.send(key)
                taken_s.append(pty.wait_for(answer) - pressed)
            median_ms, high_ms = 1000 * np.percentile(taken_s, [50, 95])
            print(f"  {what}: median {median_ms:.0f} ms, 95th percentile {high_ms:.0f} ms")
        pty.close()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (seen, unseen, speed, keys)}
    with scratch() as scratch_folder:
        for part_name in sys.argv[1:] or parts:
            parts[part_name](scratch_folder)
