"""A program that follows a release's manual keeps working."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tuitune
from tests.promises import manual
from tests.promises.surface import API, BACK_END, PLUG_IN_PATHS, READER, STRATEGY, surface
from tuitune.search.strategy import Strategy

HERE = Path(__file__).parent
LISTED = set((HERE / "surface.txt").read_text().splitlines())


@pytest.mark.parametrize("program", sorted(HERE.glob("program_*.py")), ids=lambda path: path.stem)
def test_a_released_program_still_runs(program, tmp_path):
    done = subprocess.run([sys.executable, program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_listed_name_is_gone():
    assert LISTED - surface().keys() == set()


def test_every_listed_name_is_in_the_manual():
    assert {line for line, is_shown in surface().items() if line in LISTED and not is_shown} == set()


def test_every_name_in_the_manual_is_listed():
    assert {line for line, is_shown in surface().items() if is_shown} - LISTED == set()


def test_every_import_in_the_plug_in_examples_is_listed():
    code = manual.code_in(BACK_END + READER + STRATEGY)
    imports = re.findall(r"^from (tuitune\S*) import (.*)", code, re.MULTILINE)
    paths = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    paths |= {f"tuitune.formats.{base}" for base in re.findall(r"^\| `([\w.]+Reader)` \|", READER, re.MULTILINE)}
    paths |= set(re.findall(r"tuitune\.search\.[\w.]+", code))
    paths |= set(re.findall(r"tuitune\.backends\.[\w.]+", manual.code_in(manual.page("backends/capture.md"))))
    assert PLUG_IN_PATHS.keys() <= paths <= LISTED


@pytest.mark.parametrize(
    ("name", "shown"), [each for each in manual.signatures(API) + manual.signatures(STRATEGY) if each[1] != "..."]
)
def test_a_signature_in_the_manual_is_the_codes(name, shown):
    owners = (tuitune.Run, tuitune.Comparison, tuitune.Dispatch, Strategy, tuitune.backends.Expression)
    functions = [getattr(owner, name) for owner in (*owners, tuitune.backends, tuitune) if hasattr(owner, name)]
    written = parameters_of(eval(f"lambda {shown}: None"))

    def is_as_shown(function):
        actual = parameters_of(function)
        return len(actual) == len(written) and all(
            (one.name, one.kind) == (other.name, other.kind) and other.default in (other.empty, one.default)
            for one, other in zip(actual, written, strict=True)
        )

    assert any(map(is_as_shown, functions))


def parameters_of(function):
    """What `**` collects has no name that a caller sees."""
    found = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return [each.replace(name="rest") if each.kind is each.VAR_KEYWORD else each for each in found]
