"""What searching costs: the start in a huge space, a proposal, and a whole replay."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tuitune.search.model import Model
from tuitune.search.random import Random
from tuitune.study.document import load_study
from tuitune.study.plan import Plan

RECORDED = Path(__file__).parents[2] / "shared" / "spaces" / "gemm-RTX_3090.json.gz"
NAMES = [f"p{index}" for index in range(12)]
CONSTRAINTS = {
    "loose": ["p0 * p1 <= 64", "p2 % p3 == 0", "p4 + p5 + p6 > p7"],
    "tight": [f"{' + '.join(NAMES)} == 30"],
    "chain": [f"p{index} <= p{index + 1}" for index in range(11)],
}
TIMED_PROPOSALS = 50


def huge_study(folder: Path, constraints: list[str]) -> Path:
    """Twelve parameters of ten values each."""
    space = "".join(f"{name} = {{ min = 1, max = 10 }}\n" for name in NAMES)
    command = """[command]\nbenchmark = '''echo '{"time_s": 1}' '''\n"""
    path = folder / "study.toml"
    path.write_text(f'backend = "command"\nconstraints = {constraints}\n{command}[space]\n{space}')
    return path


def whole_run(study: Path, budget: int) -> tuple[float, float]:
    """The seconds that the command takes, and its largest process's peak in MB."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "tuitune", "run", str(study), "--budget", str(budget), "--out", out]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def proposal_ms(study: Path, results: int) -> float:
    def loss(params):
        return sum((value - index % 7) ** 2 for index, value in enumerate(params.values()))

    space = Plan(load_study(study)).spaces[0]
    model, chance, costs_s = Model(space, 0), Random(space, 1), []
    for _ in range(results):
        model.tell(params := chance.ask(), loss(params))
    for _ in range(TIMED_PROPOSALS):
        started = time.perf_counter()
        model.tell(params := model.ask(), loss(params))
        costs_s.append(time.perf_counter() - started)
    return 1e3 * statistics.mean(costs_s)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # The commands go first, since a child's peak memory starts at its parent's.
        print("10¹² points, a whole run of one candidate")
        for label, constraints in CONSTRAINTS.items():
            taken_s, peak_mb = whole_run(huge_study(Path(folder), constraints), budget=1)
            print(f"  {label:6}{taken_s:7.2f} s{peak_mb:7.0f} MB")
        if RECORDED.exists():
            (replay := Path(folder, "replay.toml")).write_text(f'backend = "replay"\nreplay.results = "{RECORDED}"')
            print(f"A whole replay of 200 evaluations: {whole_run(replay, budget=200)[0]:.1f} s")
        print("A proposal, at 200 and at 5,000 results")
        for label, constraints in CONSTRAINTS.items():
            study = huge_study(Path(folder), constraints)
            print(f"  {label:6}", *(f"{proposal_ms(study, results):6.1f} ms" for results in (200, 5000)))


if __name__ == "__main__":
    main()
