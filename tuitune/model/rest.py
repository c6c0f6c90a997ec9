"""What is left to measure after an edit."""

import copy
from collections.abc import Mapping

import numpy as np

from tuitune.model.candidate import UNDER_WAY
from tuitune.model.columns import Mask
from tuitune.model.conclusions import stale_left
from tuitune.model.events import InputsChanged
from tuitune.model.table import Table


def rest_of(table: Table, edited: Mapping[str, str] | None = None) -> Mask:
    """Marks the rows that a resume would measure. `edited` has the digests of edits that no runner has recorded yet."""
    rest, under_way = stale_left(table), table.having(UNDER_WAY)
    if edited:
        today = copy.copy(table.facts.provenance)
        today.files = dict(today.files)
        today.change(InputsChanged(dict(edited)))
        # A result of format 1 may depend on anything.
        by_code = np.array([*map(today.is_stale, table.made_from.values), True])
        rest = by_code[table.made_from.codes[: table.size]] & ~under_way
    return rest if table.facts.is_live else rest | under_way
