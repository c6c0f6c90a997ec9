"""Fuzzes the study's languages and its reader. It needs atheris.

python -m tests.fuzz.study expressions|templates|values|reader|keys -max_total_time=60
"""

import contextlib
import os
import sys
import tempfile
import tomllib
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["tuitune.study", "tomllib"]):
    from tests.study import oracles
    from tuitune.model.errors import StudyError
    from tuitune.study import schema as study
    from tuitune.study.expressions import FUNCTIONS
    from tuitune.study.json_schema import study_schema
    from tuitune.study.shell import CommandTemplate

EXAMPLES = Path(__file__).parents[2] / "tuitune/examples"
NAMES = {"A": 7, "B": -2.5, "Z": 0, "S": "ijk", "L": [4, 8]}
EXPRESSION_WORDS = [*NAMES, *(f"{name}(" for name in FUNCTIONS), *"()[]{},+-*/%<>&|#\n", "**", "//", "<<", ">>", "=="]
EXPRESSION_WORDS += [" and ", " or ", " not ", " in ", " if ", " else ", "1", "999", "1e308", ".5", "'a'", "true"]
SHELL_WORDS = [*" \t\n'\"`\\$(){}#;&|<>*?[]~=,-2aE", "{X}", "$(", "$((", "<<", "<<-", "if"]
STUDIES = [path.read_text() for path in sorted(EXAMPLES.glob("*/study.toml"))]
KEYS = [(table, key) for table, each in study_schema()["properties"].items() for key in each.get("properties", [""])]
KEYS += [(table, key) for table in ("space", "metrics", "baseline") for key in ("A", "N", "LANES", "if", "a b")]
ODD = [
    0,
    -1,
    2**63 - 1,
    -(2**63),
    0.5,
    1e308,
    5e-324,
    True,
    "",
    " ",
    "A",
    "N",
    "~nobody-at-all/a",
    "a/" * 3000,
    "a" * 300,
]
ODD += ["*", "**a", "/", "..", "[", "${", "${A}", "{A}", "'", "\n", "time_s", "N > A", "1 / (A - 1)", "A[0]", "-I", "@"]


def text_of(data, words):
    """High bytes stand for whole words, so that most inputs get past the tokeniser."""
    return "".join(words[byte % len(words)] if byte > 127 else chr(byte) for byte in data)


def expressions(data):
    oracles.check_expression(text_of(data, EXPRESSION_WORDS), NAMES)


def templates(data):
    """Only read: what the fuzzer makes up is never run as a command."""
    with contextlib.suppress(StudyError):
        text = text_of(data, SHELL_WORDS)
        assert CommandTemplate(text, ["X"], "test").expand({}) == text
        CommandTemplate(text, ["X"], "test").expand({"X": "a b"})


def values(data):
    """Made only of the words above, so that a value that escaped would name no real program."""
    if data:
        template = list(oracles.COMMANDS)[data[0] % len(oracles.COMMANDS)]
        value = "".join(SHELL_WORDS[byte % len(SHELL_WORDS)] for byte in data[1:9])
        oracles.check_command(template, value, ("bash", "--posix") if data[0] > 127 else ("sh",))


def reader(data):
    oracles.check_study(Path("study.toml").absolute(), data)


def keys(data):
    """An example with odd values under real keys, which mutated bytes seldom reach."""
    source = atheris.FuzzedDataProvider(data)
    pick = source.PickValueInList
    document = tomllib.loads(pick(STUDIES))
    for _ in range(pick([1, 2, 3])):
        table, key = pick([each for each in KEYS if each[0] in document or each[0] in study.KEYS])
        first, second, third = pick(ODD), pick(ODD), pick(ODD)
        ends = {"min": first, "max": second}
        value = pick([first, [first], [first, second], {"A": first}, [{"N": first}], ends, ends | {"step": third}])
        if key and isinstance(document.setdefault(table, {}), dict):
            document[table][key] = value
        else:
            document[table] = value
    reader(msgspec.toml.encode(document))


with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    os.environ["HOME"] = folder
    Path("corpus").mkdir()
    for path in EXAMPLES.glob("*/*"):
        if path.is_file():
            Path(f"corpus/{path.parent.name}{path.name}" if path.suffix == ".toml" else path.name).write_bytes(
                path.read_bytes()
            )
    target = {each.__name__: each for each in (expressions, templates, values, reader, keys)}[sys.argv[1]]
    atheris.Setup([sys.argv[0], *["corpus"] * (target is reader), "-timeout=30", *sys.argv[2:]], target)
    atheris.Fuzz()
