"""What a run's values are measurements of. Two runs compare only if that is the same."""

from tuitune.model.events import Described, Method

_MEASURING_KEYS = ("benchmark.cache", "benchmark.reset", "cuda.flush_l2", "triton.flush_l2")


def method_of(about: Described) -> Method:
    if about.exported_method:
        return about.exported_method
    way = f"the {about.backend} back end" if about.source == "tuitune" else about.source
    keys = {key: about.study_keys.get(key, "") for key in _MEASURING_KEYS if about.study_keys}
    return Method(way, about.derived.get(about.objective, ""), keys, about.timer_version)
