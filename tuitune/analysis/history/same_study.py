"""Whether two runs are of one study, which may have been edited, renamed or moved between them."""

from tuitune.model.facts import Facts
from tuitune.sources.source import Source

# The keys of a back end that say what is tuned, as opposed to how.
_SUBJECT_KEYS = ("source", "function", "benchmark")


def is_same_study(old: Source, new: Source) -> bool:
    """Whether two runs are certainly of one study.

    The name alone does not prove it, since every project has a `gemm`. Nor does the path, which may be reused.
    """
    was, now = old.study_place, new.study_place
    if was is None or now is None:
        return False
    before, after = old.table.facts, new.table.facts
    has_same_name = was.name == now.name
    if was.path_hash and (was.path_hash, was.file_name) == (now.path_hash, now.file_name):
        # Studies that are built in Python can share a folder, and then take its name.
        is_same = _are_related(before, after) if now.file_name else _are_alike(before, after)
        return is_same and (has_same_name or _are_equal(before, after))
    if was.present_path and was.present_path == now.present_path:
        # The project was moved with its runs. If its folder was renamed, so was a study that has no name of its own.
        return _are_alike(before, after) or (has_same_name and bool(now.file_name) and _are_related(before, after))
    if has_same_name and _are_equal(before, after):
        return True
    # Inode numbers are reused, so an equal one indicates a renamed folder only if a file is also unchanged.
    was_renamed = not was.present_path and was.inode is not None and was.inode == now.inode
    return was_renamed and _share_a_file(before, after) and _are_alike(before, after)


def may_have_moved(old: Source, new: Source) -> bool:
    """Whether the old run's study is gone from its path and the new run's resembles it, as in a fresh checkout."""
    was, now = old.study_place, new.study_place
    if was is None or now is None or was.present_path:
        return False
    return was.name == now.name and _are_alike(old.table.facts, new.table.facts)


def _are_related(old: Facts, new: Facts) -> bool:
    """Whether one study could be an edit of the other. A run that failed before it recorded a back end matches any."""
    was, now = old.about, new.about
    shares_a_parameter = not set(was.parameters).isdisjoint(now.parameters) or was.parameters == now.parameters
    return not (was.backend and now.backend) or (was.backend == now.backend and shares_a_parameter)


def _are_alike(old: Facts, new: Facts) -> bool:
    """Whether they tune the same parameters of a kernel with the same name."""
    was, now = old.about, new.about
    keys = [f"{now.backend}.{key}" for key in _SUBJECT_KEYS] if was.study_keys and now.study_keys else []
    return (was.backend, set(was.parameters)) == (now.backend, set(now.parameters)) and all(
        was.study_keys.get(key) == now.study_keys.get(key) for key in keys
    )


def _are_equal(old: Facts, new: Facts) -> bool:
    was, now = (facts.about.study_keys or facts.provenance.settings for facts in (old, new))
    return bool(was) and was == now and old.provenance.own_files() == new.provenance.own_files()


def _share_a_file(old: Facts, new: Facts) -> bool:
    return not old.provenance.own_files().items().isdisjoint(new.provenance.own_files().items())
