"""What expressions, commands and the study reader must do with any input. For the tests and the fuzzer."""

import ast
import math
import subprocess
import warnings

from tuitune.model.errors import StudyError
from tuitune.study.document import load_study
from tuitune.study.expressions import Expression
from tuitune.study.plan import Plan
from tuitune.study.shell import CommandTemplate

PYTHON_FUNCTIONS = {
    "__builtins__": {function.__name__: function for function in (abs, min, max, int, float)},
    **{name: getattr(math, name) for name in ("ceil", "floor", "gcd", "sqrt", "exp", "log", "log2", "log10")},
    "round": lambda number, digits=None: round(number, digits and max(digits, -9999)),
    "cdiv": lambda left, right: -(-left // right),
    "is_pow2": lambda number: number > 0 and bin(number).count("1") == 1,
    "true": True,
    "false": False,
}
# Each prints its arguments between < and >. In what it should print, @ is the value.
_SHOW = "printf '<%s>'"
COMMANDS = {
    f"{_SHOW} {{X}}": "<@>",
    f"{_SHOW} -D{{X}}=a {{X}}{{X}}": "<-D@=a><@@>",
    f"# it's {{X}}\n{_SHOW} {{X}}": "<@>",
    f'{_SHOW} "$({_SHOW} {{X}})"': "<<@>>",
    f"true 'a\\' \"'\" ${{X}} `echo \"'\"`; {_SHOW} {{X}}": "<@>",
    f"{_SHOW} \\ #{{X}}": "< #@>",
    f"A=a; {_SHOW} $A{{X}}": "<a@>",
    f"{_SHOW} {{X}}>&1": "<@>",
    f"{_SHOW} {{{{X}}}} ${{unset:-{{X}}}}": "<{@}><@>",
    f"({_SHOW} $((1 << 2)) {{X}})": "<4><@>",
    f"case {{X}} in {{X}}) {_SHOW} {{X}};; esac": "<@>",
    f"cat <<E\n<{{X}}> it's \" $({_SHOW} {{X}})\n{{X}}.\nE\n{_SHOW} {{X}}": "<@> it's \" <@>\n@.\n<@>",
    f"cat <<-'E'\n\tit's\n\tE\n{_SHOW} {{X}}": "it's\n<@>",
}


def check_expression(text, names):
    """A message that quotes it, or Python's own value."""
    with warnings.catch_warnings(action="ignore"):
        try:
            expression = Expression(text, "test")
            expression.require_names(names)
            value = expression(names)
        except StudyError as error:
            assert text[:60] in str(error)
            return
        # Tuples and sets are lists here, which shows only when they are compared or hashed.
        if not any(isinstance(node, ast.Tuple | ast.Set) for node in ast.walk(ast.parse(f"({text}\n)"))):
            expected = eval(f"({text}\n)", PYTHON_FUNCTIONS | names)
            assert value == expected or (value != value and expected != expected)


def check_command(template, value, shell=("sh",)):
    command = CommandTemplate(template, ["X"], "test").expand({"X": value})
    printed = subprocess.run([*shell, "-c", command], capture_output=True, check=True, stdin=subprocess.DEVNULL).stdout
    assert printed.decode() == COMMANDS[template].replace("@", value), command


def check_study(path, data):
    """A plan, or a message that names the file."""
    path.write_bytes(data)
    try:
        Plan(load_study(path))
    except StudyError as error:
        assert str(error).startswith(f"{path}: ")
