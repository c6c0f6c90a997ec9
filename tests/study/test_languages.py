"""Expressions agree with Python, and a placeholder reaches the shell as it is."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.study.oracles import COMMANDS, check_command, check_expression
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression
from tuitune.study.shell import CommandTemplate

SEEDED = settings(derandomize=True, database=None, deadline=None)
OPERATORS = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", "and", "or"])
EXPRESSIONS = st.recursive(
    st.sampled_from(["A", "B", "0", "3", "2.5"]),
    lambda inner: st.one_of(
        st.tuples(inner, OPERATORS, inner).map(lambda parts: "({} {} {})".format(*parts)),
        st.tuples(inner, inner, inner).map(lambda parts: "({} if {} < 4 <= 9 else min({}, 1))".format(*parts)),
        inner.map("(not -{})".format),
        inner.map("(({} > 1) ^ (B > 1))".format),
        inner.map("abs(round({}, 1) ** 2)".format),
        inner.map("(int({}) << 3 >> 1 & 127 | 1)".format),
    ),
    max_leaves=12,
)


@SEEDED
@given(EXPRESSIONS, st.integers(-9, 9), st.integers(-9, 9))
def test_an_expression_means_what_python_means(text, a, b):
    names = {"A": a, "B": b}
    try:
        expected = eval(text, dict(names))
    except ZeroDivisionError:
        with pytest.raises(StudyError, match="zero"):
            Expression(text, "test")(names)
    else:
        assert Expression(text, "test")(names) == expected


@SEEDED
@given(st.text("A19 ()[]*<>%-+.,'e_\n\\#:&|", max_size=30))
def test_any_text_is_an_expression_or_a_message(text):
    check_expression(text, {"A": 7})


@SEEDED
@given(st.sampled_from(list(COMMANDS)), st.text("a2E $`'\"\\;&|(){}*#~\n-é", max_size=8))
def test_a_placeholder_is_one_word(template, value):
    check_command(template, value)


@pytest.mark.parametrize("shell", [("sh",), ("bash", "--posix")])
def test_values_that_look_plain_are_one_word_too(shell):
    if not shutil.which(shell[0]):
        pytest.skip(f"needs {shell[0]}")
    for template in COMMANDS:
        for value in ("2", "E", "1,2", "esac"):
            check_command(template, value, shell)


def test_a_plain_value_stays_readable():
    template = CommandTemplate("$CC {O} -DN={N} $HOME/{N}.c $(( 1<<{N} ))", ["N", "O"], "test")
    assert template.expand({"N": 8, "O": "-march=native"}) == "$CC -march=native -DN=8 $HOME/8.c $(( 1<<8 ))"


def test_arithmetic_takes_only_integers():
    command = CommandTemplate("echo $(( {X} + 1 ))", ["X"], "test").expand({"X": "a[$(echo evaluated)]"})
    assert "evaluated" not in command
    assert "X is no integer" in subprocess.run(["sh", "-c", command], capture_output=True, text=True).stderr


def test_other_braces_stay():
    text = "awk '{print $1}' ${X} {Y} \\{X} { true; }"
    assert CommandTemplate(text, ["X"], "test").expand({"X": 1}) == text


@pytest.mark.parametrize(
    "text",
    ["echo '{X}'", 'echo "a {X}"', 'echo "$(true) {X}"', 'echo "\\" {X}"', "echo `echo {X}`", "cat <<'E'\n{X}\nE"],
)
def test_a_placeholder_inside_quotes_is_refused(text):
    with pytest.raises(StudyError, match="is inside"):
        CommandTemplate(text, ["X"], "test")
