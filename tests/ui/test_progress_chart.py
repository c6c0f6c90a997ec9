"""The insight view's chart of the best so far."""

import re

import pytest

from tests.tables import sweep_events, write_run
from tests.ui.driving import dashboard
from tuitune.model import events

ROWS = 40
BRAILLE = "[\u2801-\u28ff]"


@pytest.mark.parametrize("ended", [10, ROWS])
async def test_the_line_stops_at_the_last_row_that_has_ended(tmp_path, ended):
    sweep = sweep_events({"X": range(ROWS)}, lambda X: max(5.0 - X, 1.0))
    so_far = [each for each in sweep[:-1] if not isinstance(each, events.Ended) or each.id < ended]
    async with dashboard(write_run(tmp_path / "run", so_far).path, size=(80, 24)) as viewer:
        await viewer.press("4")
        await viewer.sees("heat map")
        await viewer.press("l", "l")
        await viewer.sees("so far, by evaluations")
        await viewer.until(lambda: re.search(BRAILLE, viewer.text))
        reach = max(dot.end() for line in viewer.text.splitlines() for dot in re.finditer(BRAILLE, line))
        assert reach / 80 == pytest.approx(ended / ROWS, abs=0.15)
