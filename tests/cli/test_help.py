import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import REPOSITORY
from tuitune.cli.commands import cli
from tuitune.examples import example_names
from tuitune.report.exporting import FORMATS


def help_of(*words):
    return CliRunner().invoke(cli, words, prog_name="tuitune").output


@pytest.mark.parametrize("name", cli.commands)
def test_each_command_has_an_example_that_parses_and_a_line_in_the_manual(name):
    assert help_of("help", name) == help_of(name, "--help")
    examples = re.findall(rf"tuitune {name}\b((?:[^)>\n]|>=)*)", help_of(name, "--help").partition("Example")[2])
    assert examples
    for example in examples:
        cli.commands[name].make_context(name, shlex.split(example))
    assert f"`tuitune {name}" in (REPOSITORY / "docs/runs.md").read_text()


def test_the_help_is_whole_and_lists_all_there_is():
    assert not re.search(r"\w\.\.\.$", help_of("--help"), re.MULTILINE)
    assert set(re.findall(r"[\w-]+", help_of("init", "--help"))) >= set(example_names())
    assert f"[{'|'.join(FORMATS)}]" in help_of("export", "--help")


def test_the_help_groups_each_command_once_with_its_whole_summary():
    groups = help_of("--help").partition("Set up a study:")[2].partition("Examples:")[0]
    assert sorted(re.findall(r"^  (\w+)  ", groups, re.MULTILINE)) == sorted(cli.commands)
    for name, command in cli.commands.items():
        assert f"{name} {command.help.splitlines()[0]}" in " ".join(groups.split())


def test_bash_completes_commands_options_examples_and_paths():
    script = """
        eval "$(_TUITUNE_COMPLETE=bash_source tuitune)"
        compopt() { COMPREPLY=(paths); }
        for line in "res" "init pyt" "run x --strategy g" "sample_r" "sample_runs --t"; do
            COMP_WORDS=(tuitune $line) COMPREPLY=()
            COMP_CWORD=$(( ${#COMP_WORDS[@]} - 1 ))
            _tuitune_completion tuitune
            echo "${COMPREPLY[@]}"
        done
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ended = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert ended.stdout.splitlines() == ["resume", "python", "grid", "paths", "--time-column"]
