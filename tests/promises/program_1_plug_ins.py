"""A back end, a reader and a strategy, written against the first release's manual, in a real run.

The first two are its examples, word for word. This runs in an empty folder.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

BACK_END = """
from dataclasses import dataclass

from tuitune.backends import Backend, Built, Kernel, run_tool


@dataclass
class MineOptions:  # The keys of [mine] in a study.
    # A comment above a key describes it in `tuitune schema`.
    source: str


class MineBackend(Backend):
    Options = MineOptions

    def files(self):
        return [self.options.source]

    def build(self, candidate):
        tile = f"--tile={candidate.params['TILE']}"
        run_tool(["minec", tile, self.options.source, "-o", str(candidate.artifact)]).raise_for_status()
        return Built()

    def load(self, candidate, arguments):
        import mine_runtime

        program = mine_runtime.load(candidate.artifact)
        return Kernel(lambda: program.run(*arguments.values()))
"""
READER = """
from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.model.candidate import Status
from tuitune.model.imported import Imported


class MyReader(JsonReader):
    source = "mytuner"
    results_keys = ("trials",)

    @classmethod
    def claim(cls, probe):
        return probe.path if probe.has_keys("trials", "config", "ms") else None

    def convert(self, result, record):
        time_s = values.seconds(result["ms"], values.MS_PER_S)
        status = Status.OK if time_s else Status.RUN_ERROR
        yield Imported(values.flat(result["config"]), status, time_s=time_s, record=record)
"""
STRATEGY = """
import numpy as np

from tuitune.search.strategy import Strategy


def say(*words):
    with open(__file__ + ".log", "a") as log:
        print(*words, file=log)


class LargestFirst(Strategy):
    adaptive = True

    def ask(self):
        rng = np.random.default_rng(self.seed)
        rows = self.space.sample(rng, 200)
        points = [self.space.params_at(row) for row in [*rows, *self.space.neighbours(rng, rows[0])]]
        for params in sorted(points, key=lambda params: -params["TILE"]):
            taken_before = len(self.taken)
            self.take(params)
            if len(self.taken) > taken_before:
                return params
        return None

    def tell(self, params, loss):
        say("told", params["TILE"], "failure" if loss is None else "loss")

    def learn(self, priors):
        say("learnt", len(priors))
"""
FILES = {
    "site/my_package-1.dist-info/METADATA": "Name: my_package\nVersion: 1\n",
    "site/my_package-1.dist-info/entry_points.txt": """
[tuitune.backends]
mine = my_package.backend:MineBackend
[tuitune.readers]
mytuner = my_package.reader:MyReader
[tuitune.strategies]
largest = my_package.strategy:LargestFirst
""",
    "site/my_package/__init__.py": "",
    "site/my_package/backend.py": BACK_END,
    "site/my_package/reader.py": READER,
    "site/my_package/strategy.py": STRATEGY,
    # The example's toolchain is made up: a compiler that keeps the tile, and a runtime that takes it from x.
    "bin/minec": '#!/bin/sh\necho "${1#--tile=}" > "$4"\n',
    "site/mine_runtime.py": """
import types

def load(path):
    tile = int(path.read_text())
    return types.SimpleNamespace(run=lambda x: x - tile)
""",
    "study/kernel.mine": "",
    "study/harness.py": """
def arguments(workload, rng):
    return {"x": 17}

def reference(arguments):
    return {"return": 1}
""",
    "study/study.toml": """
backend = "mine"
harness = "harness.py"
space = { TILE = [4, 8, 16, 32] }
mine = { source = "kernel.mine" }
compile = { jobs = 1 }
""",
    "trials.json": '{"trials": [{"config": {"TILE": 16}, "ms": 1.5}, {"config": {"TILE": 8}, "ms": 0}]}',
}
for name, text in FILES.items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
Path("bin/minec").chmod(0o755)
os.environ["PYTHONPATH"] = str(Path("site").absolute())
os.environ["PATH"] = f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}"


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "tuitune", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rows_of(exported):
    return [(row["params"]["TILE"], row["status"]) for row in exported["candidates"]]


theirs = json.loads(command("export", "trials.json", "--format", "json"))
assert (theirs["run"]["source"], rows_of(theirs)) == ("mytuner", [(16, "ok"), (8, "run_error")])
assert theirs["candidates"][0]["time_s"] == 1.5e-3

command("run", "study", "--out", "run", "--headless", "--strategy", "largest", "--prior", "trials.json")
ours = json.loads(command("export", "run", "--format", "json"))
assert rows_of(ours) == [(32, "wrong"), (16, "ok"), (8, "wrong"), (4, "wrong")]
assert json.loads(command("best", "run", "--format", "json")) == {"TILE": 16}
said = Path("site/my_package/strategy.py.log").read_text().splitlines()
assert {"learnt 1", "told 32 failure"} <= set(said), said
