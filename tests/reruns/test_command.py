"""What a row's values become in the user's command."""

import csv
import subprocess

import pytest

from tuitune.model.errors import InputError
from tuitune.reruns.command import RerunCommand
from tuitune.sources.opening import open_source

ODD = ["a b", "it's", 'say "x"', "$(touch pwned)", "`touch pwned`", "-rf", "a;b|c&d", "*", "{unroll}", "a\\b", "plain"]


@pytest.fixture
def source(tmp_path):
    with (tmp_path / "results.csv").open("w") as file:
        rows = [[value, 4, 2, 1.5] for value in ODD]
        csv.writer(file).writerows([["param.loop order", "cfg.tile", "unroll", "time_ms"], *rows, ["x", "", 2, 1]])
    return open_source(tmp_path / "results.csv")


def words(command, cwd):
    return subprocess.run(["sh", "-c", command], cwd=cwd, capture_output=True, text=True, check=True).stdout.split("\n")


def test_any_value_is_one_word_inside_and_outside_quotes(source, tmp_path):
    command = RerunCommand(
        "printf '%s\\n' {loop order} \"{loop order}\" '{loop order}' \"$0/{loop order}.log\" '--x={params.loop order}' "
        '"$(printf %s {loop order})" {cfg.tile} "${unroll}{unroll}"',
        source,
    )
    for row, value in enumerate(ODD):
        expected = [value, value, value, f"sh/{value}.log", f"--x={value}", value, "4", "2", ""]
        assert words(command.for_row(row), tmp_path) == expected
    assert not (tmp_path / "pwned").exists()
    with pytest.raises(InputError, match=r"has no \{cfg.tile\}. It has \{loop order\} \{unroll\}"):
        command.for_row(len(ODD))


@pytest.mark.parametrize(
    "text", ["sh -c 'echo {loop order}'", 'sh -c "echo {loop order}"', 'sh -c "echo \\"{loop order}\\""']
)
def test_quotes_that_may_be_run_take_only_plain_values(source, tmp_path, text):
    command = RerunCommand(text, source)
    assert words(command.for_row(ODD.index("plain")), tmp_path) == ["plain", ""]
    with pytest.raises(InputError, match="Close the quotes"):
        command.for_row(ODD.index("$(touch pwned)"))


def test_a_slip_is_refused_and_other_braces_stay(source):
    with pytest.raises(InputError, match=r"Did you mean \{unroll\}"):
        RerunCommand("run {Unrol}", source)
    command = RerunCommand("awk '{print}' | xargs -I {job} run {job} {unroll}", source)
    assert command.for_row(0) == "awk '{print}' | xargs -I {job} run {job} 2"
    assert "{job}" in command.caution
