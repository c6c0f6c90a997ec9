"""`cache`: shows or clears the compile cache."""

from tuitune.cli.exits import Exit
from tuitune.cli.output import say
from tuitune.model.errors import RunError
from tuitune.model.text import count_of
from tuitune.store.cache import LIMIT_VARIABLE, CompileCache, Usage


def show_cache() -> Exit:
    cache = CompileCache()
    say(f"{cache.root}: {_in_words(cache.usage())} of at most {cache.limit_bytes / 2**20:,.0f} MB ({LIMIT_VARIABLE}).")
    return Exit.OK


def clear_cache() -> Exit:
    cache = CompileCache()
    held = cache.usage()
    cache.clear()
    if (left := cache.usage()).entries:
        raise RunError(f"{cache.root} still holds {_in_words(left)}. It is read-only, or a run is filling it.")
    say(f"Removed {_in_words(held)} from {cache.root}.")
    return Exit.OK


def _in_words(usage: Usage) -> str:
    return f"{count_of(usage.entries, 'build')}, {usage.size_bytes / 2**20:,.1f} MB"
