"""Whether real runs of the demo agree on a winner.

python benchmarks/demo.py [--runs N]
"""

import argparse

from common import TUITUNE, scratch, timed

import tuitune

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=10)
with scratch() as folder:
    paths = [folder / str(number) for number in range(parser.parse_args().runs)]
    taken_s = [timed([*TUITUNE, "demo", "--headless", "--out", path]) for path in paths]
    runs = [tuitune.open_run(path) for path in paths]
    verdicts = [run.verdicts()[0] for run in runs]
    tops = [{verdict.best, *verdict.tied} for verdict in verdicts]
    agreeing = sum(sum(verdict.best in top for top in tops) - 1 > (len(runs) - 1) / 2 for verdict in verdicts)
    one_pass = {int(run.to_frame()["time_s"].idxmin()) for run in runs}
    print(f"first run {taken_s[0]:.0f} s; speed-ups {', '.join(f'{verdict.speedup:.2f}' for verdict in verdicts)}")
    print(f"bests {[verdict.best for verdict in verdicts]}; one pass would have named {len(one_pass)} different ones")
    print(f"{agreeing} of {len(runs)} have a best that most others have as best or tied")
    print(f"best and tied: {sorted(map(len, tops))} of {verdicts[0].tried} candidates")
