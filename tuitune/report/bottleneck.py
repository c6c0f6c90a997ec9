"""Names a run's bottleneck, and suggests a remedy."""

from tuitune.analysis.lane_use import LaneUse
from tuitune.model.facts import Facts

BUSY_SHARE = 0.75


def bottleneck_in_words(facts: Facts, use: LaneUse) -> str:
    sweep, busy, finals_share = use.sweep_spans, use.busy_by_lane, use.finals_share
    if not sweep and not finals_share:
        return "No job has run yet."
    finals = f" The finals took {finals_share:.0%} of the time: 'select.finalists' and 'select.finals_time_s' set that."
    finals = finals if finals_share > 0.4 else ""
    lane = max(busy, key=busy.__getitem__)
    durations = [(span.ended_at - span.started_at, span.failed) for span in sweep if span.lane == lane]
    failed_share = sum(taken_s for taken_s, failed in durations if failed) / (sum(each[0] for each in durations) or 1)
    if failed_share > 0.5:
        return (
            f"Failing candidates took {failed_share:.0%} of the {lane} lane's time. "
            f"Lower '{lane}.timeout_s', or exclude them with a constraint.{finals}"
        )
    if busy[lane] < BUSY_SHARE and facts.about.strategy == "model":
        return f"Neither lane is full: the search waits for results, to learn from them.{finals}"
    if lane == "benchmark":
        return (
            f"Benchmarking is the bottleneck, {busy[lane]:.0%} busy in the sweep. "
            f"Add to 'benchmark.devices', or lower 'benchmark.sample_time_s' or 'iterations'.{finals}"
        )
    slots, cores = sum(slot.lane == "compile" for slot in facts.slots), facts.environment.get("cores", "")
    has_room = not cores.isdecimal() or slots < int(cores)
    remedy = "Raise --compile-jobs" if has_room else "Every core compiles: add hosts with --cluster, or set a --budget"
    if any(slot.host for slot in facts.slots):
        remedy = "Start more workers with --compile-jobs"
    return f"Compiling is the bottleneck, {busy[lane]:.0%} busy in the sweep. {remedy}.{finals}"
