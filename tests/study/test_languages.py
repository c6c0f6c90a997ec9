"""Expressions agree with Python, and a placeholder reaches the shell as it is."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
@given(st.text("A19 ()[]*<>%-+.,'e_\n\\#:", max_size=30))
def test_any_text_is_an_expression_or_a_message(text):
    try:
        expression = Expression(text, "test")
        expression.require_names(["A"])
        assert expression({"A": 7}) is not None
    except StudyError as error:
        assert text in str(error)


@SEEDED
@given(
    st.text("a $`'\"\\;&|(){}*#~\n-é", max_size=8),
    st.sampled_from(
        [
            "printf %s {X}",
            "# it's {X}\nprintf %s {X}",
            'printf %s "$(printf %s. {X})" | head -c -1',
            "true 'a\\' \"'\" ${X}; printf %s {X}",
        ]
    ),
)
def test_a_placeholder_is_one_word(value, template):
    command = CommandTemplate(template, ["X"], "test").expand({"X": value})
    assert subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout.decode() == value


def test_other_braces_stay():
    text = "awk '{print $1}' ${X} {Y} \\{X} { true; }"
    assert CommandTemplate(text, ["X"], "test").expand({"X": 1}) == text


@pytest.mark.parametrize("text", ["echo '{X}'", 'echo "a {X}"', 'echo "$(true) {X}"', 'echo "\\" {X}"'])
def test_a_placeholder_inside_quotes_is_refused(text):
    with pytest.raises(StudyError, match="inside quotes"):
        CommandTemplate(text, ["X"], "test")
