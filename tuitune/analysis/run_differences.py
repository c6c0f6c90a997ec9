"""What differs between two runs besides their results: the machine, the study, and the way of measuring."""

from tuitune.model.facts import Facts
from tuitune.model.method import method_of
from tuitune.store import format_1

SHOWN_HASH_CHARS = 8


def differing_facts(old: Facts, new: Facts) -> dict[str, tuple[str, str]]:
    before, after = dict(old.environment), dict(new.environment)
    if old.provenance.settings and new.provenance.settings:
        before, after = before | _study_facts(old, new), after | _study_facts(new, old)
    return {
        key: (before.get(key, ""), after.get(key, "")) for key in before | after if before.get(key) != after.get(key)
    }


def unlike_methods(old: Facts, new: Facts) -> str:
    """Returns why the two runs' values are different quantities, or "" if they are the same quantity."""
    was, now = method_of(old.about), method_of(new.about)
    if was.way != now.way:
        return f"the runs were measured in different ways: by {was.way} and by {now.way}"
    if was.formula != now.formula:
        return f"the runs compute '{new.about.objective}' in different ways"
    differing = [key for key, value in was.keys.items() if now.keys.get(key, value) != value]
    return f"the runs were measured in different ways: '{differing[0]}' differs" if differing else ""


def unlike_timings(old: Facts, new: Facts) -> str:
    """Returns why the stored values cannot be compared although fresh timings could, or "" if they can."""
    if method_of(old.about).timer_version != method_of(new.about).timer_version:
        return "the runs were measured in different ways, by different versions of tuitune's timer"
    kind = "gpu" if "gpu" in old.environment else "cpu"
    was, now = old.environment.get(kind), new.environment.get(kind)
    return f"the runs were measured on different hardware: {was} and {now}" if was and now and was != now else ""


def _study_facts(run: Facts, other: Facts) -> dict[str, str]:
    """Returns the study's keys and file hashes, so that an edit's effect is not blamed on the machine."""
    hashes = {f"the file {name}": digest for name, digest in run.provenance.own_files().items()}
    # Format 1 kept only a digest of the study's keys.
    if all(format_1.SETTINGS in each.provenance.settings for each in (run, other)):
        hashes["the study's settings"] = run.provenance.settings[format_1.SETTINGS]
    keys = run.about.study_keys if other.about.study_keys else {}
    return keys | {name: digest[:SHOWN_HASH_CHARS] for name, digest in hashes.items()}
