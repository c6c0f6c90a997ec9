"""The rules that are found for the real failures in the shared recorded spaces."""

import time

from common import SHARED

from tuitune.analysis.failures import failure_groups
from tuitune.sources.opening import open_source

for path in sorted((SHARED / "spaces").glob("*.json.gz")):
    table, started = open_source(path).table, time.perf_counter()
    groups = failure_groups(table, with_rules=10)
    print(f"{path.name}: {len(table):,} candidates, {time.perf_counter() - started:.2f} s")
    for group in groups:
        print(
            f"  {len(group.rows):,} {group.status}: {group.rule.in_words(len(group.rows)) if group.rule else 'no rule'}"
        )
