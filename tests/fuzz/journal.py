"""Fuzzes the journal's replay and all that is drawn from it: `python -m tests.fuzz.journal -max_total_time=120`."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tuitune"]):
    from tests.store.damage import damaged, read_everything


def fuzz(data):
    choices = atheris.FuzzedDataProvider(data)
    (folder / "events.jsonl").write_bytes(damaged(lambda count: choices.ConsumeIntInRange(0, count - 1)))
    read_everything(folder)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
