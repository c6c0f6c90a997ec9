"""A plug-in checks its options with what `tuitune.backends` exports."""

import pytest

from tests.support import NO_FINALS, QUICK

BACK_END = """
from dataclasses import dataclass

from tuitune.backends import Backend, Expression, Kernel, StudyError

@dataclass
class Options:
    size: str

class Sized(Backend):
    Options = Options
    builds = False

    def validate(self, names):
        if not self.options.size:
            raise StudyError("'sized.size' is empty")
        Expression(self.options.size, "'sized.size' =").require_names(names)

    def load(self, candidate, arguments):
        return Kernel(lambda: Expression(self.options.size, "'sized.size' =")(candidate.params))
"""


def write_study(project, size):
    project.write("sized-1.dist-info/METADATA", "Name: sized\nVersion: 1\n")
    project.write("sized-1.dist-info/entry_points.txt", "[tuitune.backends]\nsized = sized:Sized\n")
    project.write("sized.py", BACK_END)
    project.write("harness.py", 'arguments = lambda workload, rng: {}\nreference = lambda _: {"return": 8}\n')
    top = f'backend = "sized"\nharness = "harness.py"\nspace = {{ TILE = [4, 5] }}\nsized = {{ size = "{size}" }}\n'
    project.write("study.toml", top + QUICK + NO_FINALS)
    project.env["PYTHONPATH"] = str(project.folder)


@pytest.mark.parametrize(("size", "words"), [("", "'sized.size' is empty"), ("2 * TLIE", "Did you mean 'TILE'?")])
def test_a_mistake_is_one_message(project, size, words):
    write_study(project, size)
    assert words in project.run(status=2).stderr


def test_an_expression_is_evaluated_in_a_worker(project):
    write_study(project, "2 * TILE")
    project.run()
    assert [row["status"] for row in project.candidates()] == ["ok", "wrong"]
