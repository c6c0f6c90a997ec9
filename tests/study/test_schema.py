"""The JSON schema takes what tuitune takes, and refuses the usual mistakes."""

import json
import re
import tomllib
from importlib.metadata import EntryPoint

import jsonschema
import pytest
from click.testing import CliRunner

from tests.support import REPOSITORY, shared
from tuitune.cli.main import cli
from tuitune.model import plugins
from tuitune.study.json_schema import study_schema
from tuitune.study.schema import KEYS

GOOD = """\
backend = "c"
[space]
TILE = [8, 16]
[c]
source = "kernel.c"
function = "f"
[search]
budget = 2
"""


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(CliRunner().invoke(cli, ["schema"]).stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def own_keys(schema):
    for key in KEYS:
        yield key, (table := schema["properties"][key])
        yield from ((f"{key}.{inner}", each) for inner, each in table.get("properties", {}).items())


@pytest.mark.parametrize("folder", [lambda: REPOSITORY / "tuitune/examples", lambda: shared("studies")])
def test_studies_are_valid(validator, folder):
    paths = list(folder().glob("*/*.toml"))
    assert len(paths) >= 2
    for path in paths:
        assert [error.message for error in validator.iter_errors(tomllib.loads(path.read_text()))] == [], path


def test_mistakes_are_not(validator):
    assert validator.is_valid(tomllib.loads(GOOD))
    for good, bad in [
        ('backend = "c"', ""),
        ('"c"', '"cc"'),
        ('"c"', '"python"'),
        ('"c"', '"c"\nbudget = 2'),
        ('"c"', '"c"\nfile = "study.toml"'),
        ('"c"', '"c"\nconstraints = "TILE > 8"'),
        ("[space]\nTILE = [8, 16]", ""),
        ("[8, 16]", "8"),
        ("[8, 16]", "[]"),
        ("[8, 16]", "{ min = 8, max = 16, stpe = 8 }"),
        ("source", "sorce"),
        ('function = "f"', ""),
        ('function = "f"', 'function = "f"\nflags = "-O3"'),
        ('function = "f"', 'function = "f"\nflag = []'),
        ("[search]", '[command]\nbenchmark = "true"\n[search]'),
        ("budget = 2", "budget = 0"),
        ("budget = 2", 'budget = "2"'),
        ("budget = 2", 'strategy = "bayes"'),
        ("[search]\nbudget = 2", '[select]\ndirection = "up"'),
    ]:
        assert good in GOOD
        assert not validator.is_valid(tomllib.loads(GOOD.replace(good, bad))), bad
    replay = {"backend": "replay", "replay": {"results": "a.csv"}}
    assert validator.is_valid(replay)
    assert not validator.is_valid(replay | {"space": {"TILE": [8]}})
    assert not validator.is_valid(replay | {"harness": "harness.py"})


def test_keys_are_described_for_editors_and_in_the_manual(validator):
    manual = "".join((REPOSITORY / f"docs/{page}.md").read_text() for page in ("study", "search", "verdicts"))
    for key, schema in own_keys(validator.schema):
        assert schema["description"], key
        assert re.search(rf"[`.\[]{key.rpartition('.')[2]}[`.\]]", manual), key
    assert "return type" in validator.schema["properties"]["c"]["properties"]["returns"]["description"]


def test_a_broken_back_end_spoils_no_other(monkeypatch):
    broken = EntryPoint("broken", "no_such_module:Backend", "tuitune.backends")
    monkeypatch.setitem(plugins.registered("backends"), "broken", broken)
    validator = jsonschema.Draft7Validator(study_schema())
    assert validator.is_valid({"backend": "broken", "space": {"A": [1]}, "broken": {"any": 1}})
    assert not validator.is_valid(tomllib.loads(GOOD.replace("source", "sorce")))
