"""What a click on a piece of text asks for."""

import functools
from dataclasses import dataclass
from typing import TypeAlias

from rich.style import Style

from tuitune.ui.config.keys import Action


@dataclass(frozen=True)
class SetFilter:
    text: str


@dataclass(frozen=True)
class SortBy:
    column: str


@dataclass(frozen=True)
class ShowChart:
    index: int


ClickTarget: TypeAlias = Action | SetFilter | SortBy | ShowChart


@functools.lru_cache(maxsize=1024)
def clickable(style: Style, target: ClickTarget) -> Style:
    return style + Style(meta={"target": target})


def target_of(style: Style) -> ClickTarget | None:
    target: ClickTarget | None = style.meta.get("target")
    return target
