"""The user's command, with a row's values in its placeholders."""

import difflib
from typing import Any

from tuitune.formats.values import text as encodable
from tuitune.model.errors import InputError
from tuitune.sources.source import Source
from tuitune.study.shell import CommandTemplate

# A name in braces that is this similar to a placeholder is taken for a typo.
SLIP_LIKENESS = 0.75
# If a command fits none of this many rows, it is reported as a mistake.
MAX_TRIED = 1000


def placeholders_of(source: Source, row: int) -> str:
    """Lists the placeholders that have a value in this row, each in its shortest spelling."""
    table = source.table
    given = {"name": table.names[row], "dir": source.details(row).folder}
    names = [name for name, value in given.items() if value is not None]
    for prefix, keys in (("workload", table.workloads[table.workload[row]]), ("param", table.params_of(row))):
        for key in keys:
            is_taken = key in names or (prefix == "workload" and key in table.params)
            names.append(f"{prefix}.{key}" if is_taken else key)
    return " ".join(f"{{{name}}}" for name in names) or "no placeholders"


class RerunCommand:
    def __init__(self, text: str, source: Source) -> None:
        """Raises InputError if the command is empty or has a misspelt placeholder."""
        if not text.strip():
            raise InputError("The re-run command is empty.")
        self._source = source
        table = source.table
        keys = dict.fromkeys(key for workload in table.workloads for key in workload)
        known = [*_spelled_out(keys, dict.fromkeys(table.params)), "name", "dir"]
        self._template = CommandTemplate(text, set(known), "The command", in_quotes=True)
        self._used = [name for name in dict.fromkeys(known) if self._template.uses(name)]
        by_folded = {name.casefold(): name for name in known}
        for other in self._template.other_names:
            for meant in difflib.get_close_matches(other.casefold(), by_folded, n=1, cutoff=SLIP_LIKENESS):
                raise InputError(
                    f"{{{other}}} is no placeholder. Did you mean {{{by_folded[meant]}}}? "
                    f"To keep it as it is, write \\{{{other}}}."
                )

    @property
    def caution(self) -> str:
        others = ", ".join(f"{{{name}}}" for name in dict.fromkeys(self._template.other_names))
        return others and f"These rows have no placeholder {others}, so that stays as it is."

    def first_of(self, rows: list[int]) -> tuple[int, str]:
        """Returns the first of `rows` that the command fits, with its command. Raises InputError if it fits none."""
        problem = None
        for row in rows[:MAX_TRIED]:
            try:
                return row, self.for_row(row)
            except InputError as error:
                problem = problem or error
        raise problem or InputError("Those rows are gone.")

    def for_row(self, row: int) -> str:
        """Returns the row's command. Raises InputError if a value is missing, or cannot be passed to a shell."""
        table = self._source.table
        values = _spelled_out(table.workloads[table.workload[row]], table.params_of(row))
        if (name := table.names[row]) is not None:
            values["name"] = self._exact_name(row, name)
        if "dir" in self._used and (folder := self._source.details(row).folder):
            # An absolute path still works after a `cd`, and never starts with a dash.
            values["dir"] = folder.absolute()
        if lacking := [f"{{{name}}}" for name in self._used if name not in values]:
            raise InputError(f"The row has no {' and no '.join(lacking)}. It has {placeholders_of(self._source, row)}.")
        if "\0" in (command := self._template.expand(values)):
            raise InputError("A value of this row holds a NUL character, which no command can take.")
        return command

    def _exact_name(self, row: int, name: str) -> str:
        """Recovers a folder's real name. The table shows a `?` for each byte of it that is not valid text."""
        folder = self._source.details(row).folder if "?" in name else None
        return folder.name if folder and encodable(folder.name) == name else name


def _spelled_out(workload: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """Maps each placeholder to its value: under its own name, and with the prefixes that resolve a clash."""
    kinds = (("workload.", workload), ("param.", params), ("params.", params), ("", workload), ("", params))
    return {prefix + key: value for prefix, values in kinds for key, value in values.items()}
