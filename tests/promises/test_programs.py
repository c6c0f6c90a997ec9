"""A program that follows a release's manual keeps working."""

import ast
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
    assert PLUG_IN_PATHS.keys() <= paths <= LISTED


@pytest.mark.parametrize(
    ("name", "shown"), [each for each in manual.signatures(API) + manual.signatures(STRATEGY) if each[1] != "..."]
)
def test_a_signature_in_the_manual_is_the_codes(name, shown):
    owners = (tuitune.Run, tuitune.Comparison, Strategy, tuitune.backends, tuitune.backends.Expression, tuitune)
    function = next(getattr(owner, name) for owner in owners if hasattr(owner, name))
    actual = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    written = ast.parse(f"def shown({shown}): ...").body[0].args
    defaults = dict(zip(reversed(written.args), reversed(written.defaults), strict=False))
    assert len(actual) == len(written.args) + bool(written.kwarg)
    for parameter, argument in zip(actual, written.args, strict=False):
        assert (parameter.name, parameter.kind) == (argument.arg, parameter.POSITIONAL_OR_KEYWORD)
        if argument in defaults:
            assert parameter.default == ast.literal_eval(defaults[argument])
