"""What share of the demo's time goes to its profiles.

python benchmarks/profiles.py [--runs N]
"""

import argparse
import statistics

from common import TUITUNE, scratch, timed

from tuitune.sources.opening import open_source


def profiling_s(table):
    """The time in which any slot ran a profiler, even if the others went on with the sweep."""
    total_s, until = 0.0, 0.0
    for start, end in sorted(
        (span.started_at, span.ended_at) for span in table.facts.spans if span.purpose == "profile"
    ):
        total_s += max(end - max(start, until), 0)
        until = max(until, end)
    return total_s


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=5)
shares = []
for _ in range(parser.parse_args().runs):
    # Each with an empty cache, as a user's first is.
    with scratch() as folder:
        whole_s = timed([*TUITUNE, "demo", "--headless", "--out", folder / "run"])
        table = open_source(folder / "run").table
        spent_s = profiling_s(table)
        shares.append(spent_s / (whole_s - spent_s))
        print(f"{len(table.facts.profiles)} candidates profiled in {spent_s:.2f} of {whole_s:.1f} s")
print(f"profiles add {statistics.median(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})")
