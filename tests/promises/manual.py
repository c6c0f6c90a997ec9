"""What the manual shows as code: in backticks, in fences, or indented."""

import functools
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
# The others are for those who work on tuitune, or compare it.
PAGES = sorted(
    {str(path.relative_to(DOCS)) for path in DOCS.glob("**/*.md")}
    - {"alternatives.md", "architecture.md", "contributing.md", "performance.md"}
)


@functools.cache
def page(name):
    return (DOCS / name).read_text()


def section(name, heading):
    """With its subsections."""
    found = re.search(rf"^## {re.escape(heading)}\n.*?(?=^## |\Z)", page(name), re.MULTILINE | re.DOTALL)
    assert found, f"{name} has no section '{heading}'"
    return found[0]


def rows(text, marker):
    return "\n".join(line for line in text.splitlines() if line.startswith("|") and marker in line)


@functools.cache
def code_in(text):
    pieces = re.findall(r"```\w*\n(.*?)```|`([^`\n]+)`|^    ([^\n]+)", text, re.MULTILINE | re.DOTALL)
    return "\n".join(map("".join, pieces))


def shows(text, word):
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", code_in(text)))


def signatures(text):
    """Each `name(parameters)` that stands alone in a table."""
    return re.findall(r"`(?:await |self\.)?(\w+)\(([^`]*)\)`", rows(text, ""))
