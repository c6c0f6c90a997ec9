"""What tuning the model's constants is worth on a kernel that played no part in the tuning.

Settings are drawn at random from wide ranges. For each kernel, the setting that does best on the other
kernels' spaces is scored on that kernel's, with other seeds. No figure here depends on load.
"""

import argparse
import contextlib
from pathlib import Path
from unittest import mock

import numpy as np
from search import MARKS, SPACES, recorded_spaces

CHOICES = {
    "model.OPENING": [3, 5, 10, 15],
    "model.LEADERS": [1, 2, 4, 8],
    "model.POOL_RANDOM": [150, 600],
    "process.DIAMETER": [0.4, 0.75, 1.5, 3, 6],
    "process.WEIGHT_SPREAD": [0.15, 0.3, 0.6, 1.0],
    "process.NOISE": [0.003, 0.01, 0.03, 0.1],
    "features.IDENTITY_SHARE": [0.03, 0.1, 0.3],
    "features.POWER_OF_TWO_SHARE": [0.03, 0.15, 0.4],
}
# A setting is judged by its mean score over these, which is steadier than the score at any one.
TUNING_MARKS = tuple(range(40, 101, 10))
FIRST_TUNING_SEED = 100


def scores(setting: dict, space, seeds: range, marks: tuple[int, ...]) -> list[list[float]]:
    with contextlib.ExitStack() as patches:
        for name, value in setting.items():
            patches.enter_context(mock.patch(f"tuitune.search.{name}", value))
        return [space.scores("model", seed, marks=marks) for seed in seeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spaces", type=Path, default=SPACES)
    parser.add_argument("--settings", type=int, default=24)
    parser.add_argument("--tuning-seeds", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    spaces, rng = recorded_spaces(arguments.spaces), np.random.default_rng(0)
    kernels = np.array([name.partition("-")[0] for name in spaces])
    settings = [
        {name: values[rng.integers(len(values))] for name, values in CHOICES.items()} for _ in range(arguments.settings)
    ]
    seeds, tuned = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + arguments.tuning_seeds), []
    print("setting", *(name.partition(".")[2] for name in CHOICES), "| its mean score on each space")
    for index, setting in enumerate(settings):
        tuned.append([np.mean(scores(setting, space, seeds, TUNING_MARKS)) for space in spaces.values()])
        print(
            f"{index:7}", *(f"{each:5}" for each in setting.values()), "|", *map("{:.3f}".format, tuned[-1]), flush=True
        )
    print(f"{'left out':34}", *(f"{mark:<5}" for mark in MARKS))
    held_out = []
    for (name, space), kernel in zip(spaces.items(), kernels, strict=True):
        chosen = np.array(tuned)[:, kernels != kernel].mean(axis=1).argmax()
        held_out.append(scores(settings[chosen], space, range(arguments.seeds), MARKS))
        print(f"{name:22}setting {chosen:<4}", *map("{:.3f}".format, np.mean(held_out[-1], axis=0)), flush=True)
    by_seed = np.mean(held_out, axis=0)
    print(f"{'mean':34}", *map("{:.3f}".format, by_seed.mean(axis=0)))
    print(f"{'standard error':34}", *map("{:.3f}".format, by_seed.std(axis=0, ddof=1) / len(by_seed) ** 0.5))


if __name__ == "__main__":
    main()
