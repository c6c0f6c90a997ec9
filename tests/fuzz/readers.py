"""Feeds mutated result files to every reader, and their rows to every export. Needs `atheris`.

    python tests/fuzz/readers.py -max_total_time=120

A file must give a run or an InputError, and a run's exports must read back. Options are libFuzzer's.
"""

import io
import json
import random
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

sys.path[0] = str(Path(__file__).parents[2])
with atheris.instrument_imports(include=["tuitune.formats"]):
    from tests.formats.result_files import write
    from tests.formats.samples import SAMPLES
    from tuitune.formats.scan import readers
    from tuitune.model.errors import InputError
    from tuitune.report.exporting import FORMATS, write_export
    from tuitune.sources.opening import open_source, read_table

    readers()

# Each case is a run's files, and the one of them that the input replaces. The input's first byte chooses.
CASES = [(files, name) for files in SAMPLES.values() for name in files]
TOKEN = re.compile(rb'"[^"\n]*"|[\w.+-]+')
ODD_VALUES = [
    *(b"null true false NaN Infinity -1 0 1e308 1e-320 [] {} [[]] [null] inf total status time_s 1,000 '=1".split()),
    *(b'""', b'"\\ud800"', b'"\\u0000"', b'"1"', b'{"a": [1]}', b"9" * 30, b"9" * 400, b"9" * 5000, b"\xff", b"\0"),
]


def mutate(data, max_size, seed):
    """Most changes of bytes end at the syntax, so half of the time one whole value changes."""
    rng, tokens = random.Random(seed), list(TOKEN.finditer(data, 1))
    if not tokens or rng.random() < 0.5:
        return data[:1] + atheris.Mutate(data[1:] or b" ", max_size - 1)
    old, new = rng.choice(tokens), rng.choice([*ODD_VALUES, *(token[0] for token in rng.choices(tokens, k=8))])
    return (data[: old.start()] + new + data[old.end() :])[:max_size]


def check(data):
    (files, changed), folder = CASES[sum(data[:1]) % len(CASES)], SCRATCH / "run"
    shutil.rmtree(folder, ignore_errors=True)
    # One input in four is read while it grows.
    for name, content in (files | {changed: data[1 : None if len(data) % 4 else len(data) // 2]}).items():
        write(folder / name, content)
    try:
        source = open_source(folder / changed if len(files) == 1 else folder)
        if not len(data) % 4:
            write(folder / changed, data[1:])
            source.refresh()
    except InputError as error:
        assert str(folder) in str(error)
        return
    table, rows = source.table, np.arange(len(source.table))
    for row in rows[:3].tolist():
        source.details(row)
    for format, suffix in FORMATS.items():
        write_export(table, rows, format, out := io.StringIO(newline=""), source.samples_of)
        path = write(SCRATCH / f"export{suffix}", out.getvalue())
        if format == "json":
            json.loads(out.getvalue(), parse_constant=lambda name: sys.exit(f"{name} is not JSON"))
        elif format != "markdown":
            again = read_table(path)
            np.testing.assert_allclose(again.column("time_s"), table.column("time_s"), 1e-12, 1e-300, err_msg=format)
            assert format == "hexagon" or again.counts() == table.counts(), format


if __name__ == "__main__":
    warnings.simplefilter("error")
    # libFuzzer ends the process itself, so the folder is one that the next run can use again.
    SCRATCH = Path(tempfile.gettempdir()) / "tuitune-fuzz-readers"
    for number, (files, name) in enumerate(CASES):
        write(SCRATCH / "corpus" / str(number), bytes([number]) + files[name].encode())
    options = ["-timeout=10", "-max_len=8000", f"-artifact_prefix={SCRATCH}/"]
    inputs = [] if any(not word.startswith("-") for word in sys.argv[1:]) else [str(SCRATCH / "corpus")]
    atheris.Setup([sys.argv[0], *options, *sys.argv[1:], *inputs], check, custom_mutator=mutate)
    atheris.Fuzz()
