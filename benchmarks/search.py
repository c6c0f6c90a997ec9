"""How near the strategies come to the optimum of fully measured spaces. No figure here depends on load.

The score is the optimum's time over the best time among the first N proposals, failed ones included,
averaged over seeds and then over spaces. A strategy learns a result only when it is told.
"""

import argparse
import collections
import dataclasses
import sys
from pathlib import Path

import numpy as np

from tuitune.engine.sweep.priors import nearest_prior, read_prior
from tuitune.model import plugins
from tuitune.search.prior import Prior
from tuitune.study.document import study_from_dict
from tuitune.study.plan import Plan

SPACES = Path(__file__).parents[2] / "shared" / "spaces"
MARKS = (50, 100, 200)
# A space, and the other device whose results are its prior.
PAIRS = {
    "convolution-A4000": "convolution-A100",
    "convolution-MI250X": "convolution-A100",
    "dedispersion-MI250X": "dedispersion-A100",
    "dedispersion-W6600": "dedispersion-MI250X",
    "gemm-RTX_3090": "gemm-RTX_2080_Ti",
}


class Recorded:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.plan = Plan(study_from_dict({"backend": "replay", "replay": {"results": str(path)}}))
        self.space = self.plan.spaces[0]
        self.optimum_s = float(self.as_prior_for(self).losses.min())

    def as_prior_for(self, other: "Recorded") -> Prior:
        return nearest_prior(read_prior(str(self.path), other.plan), other.plan, other.space)

    def scores(self, name: str, seed: int, outstanding=1, priors=(), marks=MARKS) -> list[float]:
        strategy = plugins.load("strategies", name)(self.space, seed)
        strategy.learn(list(priors))
        waiting, so_far = collections.deque(), [0.0]
        # Nothing that follows the optimum can change the score.
        while len(so_far) <= marks[-1] and so_far[-1] < 1:
            params = strategy.ask()
            time_s = next(iter(self.plan.recorded(self.space.workload, params)["samples_s"]), None)
            so_far.append(max(so_far[-1], self.optimum_s / time_s if time_s else 0.0))
            waiting.append((params, time_s))
            if len(waiting) == outstanding:
                strategy.tell(*waiting.popleft())
        return [so_far[min(mark, len(so_far) - 1)] for mark in marks]


def recorded_spaces(folder: Path) -> dict[str, Recorded]:
    paths = sorted(folder.glob("*.json.gz")) or sys.exit(f"no *.json.gz in {folder}")
    return {path.name.removesuffix(".json.gz"): Recorded(path) for path in paths}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spaces", type=Path, default=SPACES)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    spaces = recorded_spaces(arguments.spaces)

    def score(strategy, names, outstanding=1, priors=None):
        return {
            name: [
                spaces[name].scores(strategy, seed, outstanding, [priors[name]] if priors else [])
                for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds)
            ]
            for name in names
        }

    def show(label, results):
        by_seed = np.mean(list(results), axis=0)
        errors = by_seed.std(axis=0) / max(len(by_seed) - 1, 1) ** 0.5
        cells = (f"{mean:.3f} ±{error:.3f}" for mean, error in zip(by_seed.mean(axis=0), errors, strict=True))
        print(f"{label:34}", *cells, sep="  ", flush=True)

    print(f"{f'{arguments.seeds} seeds, ± standard error':34}", *(f"{mark:<12}" for mark in MARKS), sep="  ")
    show("random", score("random", spaces).values())
    alone = score("model", spaces)
    show("model", alone.values())
    for name, result in alone.items():
        show(f"  {name}", [result])
    show("model, 16 outstanding", score("model", spaces, outstanding=16).values())
    if not {*PAIRS, *PAIRS.values()} <= spaces.keys():
        return
    priors = {name: spaces[other].as_prior_for(spaces[name]) for name, other in PAIRS.items()}
    shuffle = np.random.default_rng(0).permutation
    show("the five pairs, no prior", (alone[name] for name in PAIRS))
    for label, change in (("another device", np.positive), ("reversed", np.negative), ("shuffled", shuffle)):
        changed = {name: dataclasses.replace(each, losses=change(each.losses)) for name, each in priors.items()}
        show(f"  prior: {label}", score("model", PAIRS, priors=changed).values())


if __name__ == "__main__":
    main()
