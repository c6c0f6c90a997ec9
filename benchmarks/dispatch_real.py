"""From a sweep to a program: tunes a C kernel on some shapes, builds the rule's header in, and times others.

python benchmarks/dispatch_real.py [SHAPES]
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from common import TUITUNE, scratch

KEEP = 4
FLAGS = ["-O3", "-march=native"]


def shapes(count):
    """A small network's layers: a batch of any size, by widths that are multiples of 4, 8 or 32."""
    draw, found = random.Random(0), {}
    while len(found) < count:
        width = draw.choice([4, 8, 32]) * int(2 ** draw.uniform(0, 4))
        found[f"{int(2 ** draw.uniform(0, 7))},{width},{int(2 ** draw.uniform(4, 9))}\n"] = None
    return list(found)


def main(count):
    with scratch() as folder:
        study = shutil.copytree(Path(__file__).with_name("dispatch_kernel"), folder / "study")

        def call(*command, **options):
            return subprocess.run(command, cwd=study, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

        def dispatch(keep, *options):
            return call(*TUITUNE, "dispatch", "../run", "--keep", str(keep), *options)

        both = shapes(2 * count)
        (study / "shapes.csv").write_text("".join(["M,N,K\n", *both[:count]]))
        call(*TUITUNE, "run", ".", "--headless", "--out", "../run")
        print(dispatch(KEEP))
        (study / "rule.h").write_text(dispatch(KEEP, "--format", "c"))
        (study / "single.h").write_text(dispatch(1, "--format", "c", "--prefix", "single_"))
        rule, single = (json.loads(dispatch(keep, "--format", "json")) for keep in (KEEP, 1))
        objects = []
        for rows, columns in {(each["ROWS"], each["COLUMNS"]) for each in rule["configs"] + single["configs"]}:
            name = f"gemm_{rows}_{columns}"
            call(
                "cc", *FLAGS, f"-DNAME={name}", f"-DROWS={rows}", f"-DCOLUMNS={columns}", "-c", "gemm.c", f"-o{name}.o"
            )
            objects.append(f"{name}.o")
        call("cc", "-O2", "main.c", *objects, "-lm", "-o", "program")
        times_s = [
            list(map(float, line.split())) for line in call("./program", input="".join(both[count:])).splitlines()
        ]
        speedups = [single_s / rule_s for rule_s, single_s in times_s]
        print(
            f"On {len(speedups)} other shapes the rule is {statistics.geometric_mean(speedups):.2f} times as fast as "
            f"{single['configs'][0]}, from {min(speedups):.2f} to {max(speedups):.2f}. "
            f"The forecast was {rule['expected_share'] / single['expected_share']:.2f}."
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
