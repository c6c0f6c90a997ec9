"""A back end of another package's, laid out as if installed. Its compiler is Python's own parser."""

import ast
from dataclasses import dataclass

from tuitune.backends import Backend, Built, CandidateError, Kernel


@dataclass
class FormulaOptions:
    formulas: list[str]


class FormulaBackend(Backend):
    Options = FormulaOptions

    def build(self, candidate):
        try:
            tree = ast.parse(self.options.formulas[candidate.params["CASE"]], mode="eval")
        except SyntaxError as error:
            raise CandidateError(error.msg, repeatable=True) from None
        candidate.artifact.write_text(f"out[:] = {ast.unparse(tree)}")
        return Built()

    def load(self, candidate, arguments):
        code = compile(candidate.artifact.read_text(), "formula", "exec")
        return Kernel(lambda: exec(code, {}, arguments))
