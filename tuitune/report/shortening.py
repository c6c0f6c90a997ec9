"""Names made to fit a width, without losing what tells them apart."""

import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from rich.cells import cell_len

# A character with the marks that combine with it.
_Letters = tuple[str, ...]


def shortened(texts: Iterable[str], width: int) -> Mapping[str, str]:
    """Maps each text to a form of at most `width` cells that keeps what distinguishes it from the others."""
    distinct = frozenset(texts)
    if all(cell_len(text) <= width for text in distinct):
        return {text: text for text in distinct}
    return _shortened(distinct, width)


@functools.lru_cache(maxsize=64)
def _shortened(texts: frozenset[str], width: int) -> dict[str, str]:
    ordered = sorted(map(_letters, texts))
    shared = [len(os.path.commonprefix(pair)) for pair in itertools.pairwise(ordered)]  # noqa: RUF071
    found = {}
    for letters, before, after in zip(ordered, _forks(shared), _forks(shared[::-1])[::-1], strict=True):
        text, forks = "".join(letters), sorted({min(fork, len(letters) - 1) for fork in (*before, *after)})
        found[text] = text if cell_len(text) <= width else _keeping(letters, forks, width)
    return found


def _forks(shared: list[int]) -> list[list[int]]:
    """Returns, for each of some sorted texts, the positions at which it first differs from the earlier ones.

    `shared` has the length of each neighbouring pair's common prefix.
    """
    forks: list[list[int]] = [[]]
    for length in shared:
        forks.append([*(fork for fork in forks[-1] if fork < length), length])
    return forks


def _letters(text: str) -> _Letters:
    if text.isascii():
        return tuple(text)
    letters: list[str] = []
    for character in text:
        if letters and not cell_len(character):
            letters[-1] += character
        else:
            letters.append(character)
    return tuple(letters)


def _keeping(letters: _Letters, forks: list[int], width: int) -> str:
    """Shortens one text.

    It keeps the letters at `forks`, then the rest of their words, then as much of the start as fits.
    """
    kept: set[int] = set()
    used = 1

    def keep(places: Iterable[int]) -> None:
        nonlocal used
        for place in (place for place in places if place not in kept):
            # An ellipsis stands for each run of letters that is left out.
            gaps = sum(0 <= beside < len(letters) and beside not in kept for beside in (place - 1, place + 1))
            if (needed := used + cell_len(letters[place]) + gaps - 1) > width:
                return
            kept.add(place)
            used = needed

    def word(start: int, step: int) -> Iterator[int]:
        places = range(start, len(letters) if step > 0 else -1, step)
        return itertools.takewhile(lambda place: letters[place][0].isalnum(), places)

    keep(reversed(forks))
    for step in (1, -1):
        for fork in reversed(forks):
            keep(word(fork + step, step))
    keep(range(len(letters)))
    marked = "".join(letter if place in kept else "\0" for place, letter in enumerate(letters))
    return re.sub("\0+", "…" * (width > 0), marked)
