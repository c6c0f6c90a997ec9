"""The names, keywords, flags and study keys that the code has and the manual shows, one a line.

python -m tests.promises.surface > tests/promises/surface.txt
"""

import ast
import dataclasses
import importlib
import inspect
import re
import textwrap
import typing

import msgspec

import tuitune
from tests.promises.manual import PAGES, code_in, page, rows, section, shows, signatures
from tuitune import backends, profilers, testing
from tuitune.cli.main import cli
from tuitune.formats import values
from tuitune.model import plugins
from tuitune.report.exporting import FORMATS

API = page("api.md")
BACK_END = section("backends.md", "Writing a back end")
READER = section("formats.md", "Adding a reader")
STRATEGY = section("search.md", "Your own strategy")
PROFILER = section("profiles.md", "Writing a profiler")
STUDY_KEYS = page("study.md") + rows(page("verdicts.md"), "") + rows(page("search.md"), "")
STUDY_TABLES = ("Benchmark", "Check", "Compile", "Profile", "Range", "Roofline", "Search", "Select")
# The import paths in the manual's plug-in sections, and where each one's members are described.
PLUG_IN_PATHS = {
    "tuitune.backends.triton.recorded.recorded_arguments": page("backends/capture.md"),
    "tuitune.formats.values": READER,
    "tuitune.formats.json_reader.JsonReader": READER,
    "tuitune.formats.reader.FileReader": READER,
    "tuitune.formats.reader.Reader": READER,
    "tuitune.formats.tables.csv_reader.CsvReader": READER,
    "tuitune.model.candidate.Status": READER,
    "tuitune.model.imported.Imported": READER,
    "tuitune.search.strategy.Strategy": STRATEGY,
}
# A plug-in is handed these, so their members are public and their places are not.
HANDED = {"probe": ("tuitune.formats.reader.Probe", READER), "space": ("tuitune.study.space.points.Space", STRATEGY)}


def imported(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name, None) or importlib.import_module(path)


def fields_of(kind):
    if dataclasses.is_dataclass(kind):
        return [each.name for each in dataclasses.fields(kind)]
    return kind.__struct_fields__ if issubclass(kind, msgspec.Struct) else ()


def members_of(thing):
    if not inspect.isclass(thing) or not thing.__module__.startswith("tuitune"):
        return []
    names = [*fields_of(thing), *vars(thing), *inspect.get_annotations(thing)]
    if inspect.isfunction(init := vars(thing).get("__init__")) and not dataclasses.is_dataclass(thing):
        nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(init))))
        names += [node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    return names


def keyword_lines(name, function, text):
    """A keyword is shown if it stands in a call of the function, or in its definition."""
    calls = " ".join(re.findall(rf"\b{name.rpartition('.')[2]}\(([^\n]*)", code_in(text)))
    if name in ("tuitune.run", "tuitune.run_async", "tuitune.start"):
        # The manual gives one signature for the three, and their options in a sentence.
        options = re.search(r"The options are.*?\n\n", text, re.DOTALL)[0]
        calls = f"{dict(signatures(text))['run']} {code_in(options)}"
    shown = re.findall(r"\w+", calls)
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters):
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{name}({each.name}, at {place})", each.name in shown
        elif each.kind is each.KEYWORD_ONLY:
            yield f"{name}({each.name})", each.name in shown
        elif typing.get_origin(each.annotation) is typing.Unpack:
            yield from ((f"{name}({key})", key in shown) for key in typing.get_args(each.annotation)[0].__annotations__)


def lines_of(name, thing, text, members_text=None):
    is_shown = shows(text, name.rpartition(".")[2])
    yield name, is_shown
    if inspect.isroutine(thing) or thing is backends.Expression:
        yield from keyword_lines(name, thing, text)
    for member in dict.fromkeys(members_of(thing)):
        if not member.startswith("_"):
            value = getattr(thing, member, None)
            inner = lines_of(f"{name}.{member}", value if inspect.isroutine(value) else None, members_text or text)
            yield from ((line, is_shown and shown) for line, shown in inner)


def api_lines():
    described = {"Run": API.partition("| `Run` |")[2], "Study": STUDY_KEYS + API.partition("| Function")[0]}
    described |= dict.fromkeys(STUDY_TABLES, STUDY_KEYS)
    for name in tuitune.__all__:
        text = page("study.md") if name == "Skip" else API
        members_text = described.get(name) or rows(API, f"| `{name}` |") or "\n"
        yield from lines_of(f"tuitune.{name}", getattr(tuitune, name), text, members_text)


def plug_in_lines():
    for module in (backends, testing):
        for name in module.__all__:
            text = section("api.md", "For plug-ins") if name in ("Expression", "StudyError") else BACK_END
            members_text = rows(text, "method") if name == "Expression" else text
            yield from lines_of(f"{module.__name__}.{name}", getattr(module, name), text, members_text)
    for name in profilers.__all__:
        yield from lines_of(f"{profilers.__name__}.{name}", getattr(profilers, name), PROFILER)
    for path, text in PLUG_IN_PATHS.items():
        members_text = text
        if path.endswith("Reader"):
            # Each base is shown with what its row names, and with what the example sets.
            example = re.sub(r"\bprobe\.\w+", "", text.partition("| Base")[0])
            members_text = example + rows(text, f"`{path.removeprefix('tuitune.formats.')}`")
        yield from lines_of(path, imported(path), text, members_text)
    for name in vars(values):
        yield f"{values.__name__}.{name}", shows(READER, f"values.{name}")
    for name in members_of(backends.Finished):
        yield f"run_tool().{name}", f").{name}" in code_in(BACK_END)
    for word, (path, text) in HANDED.items():
        for member in dict.fromkeys(members_of(imported(path))):
            yield f"{word}.{member}", shows(text, f"{word}.{member}")
    for member in fields_of(backends.Candidate):
        in_harness = shows(rows(page("study.md"), "`profile(").partition("`candidate` has")[2], member)
        yield f"candidate.{member}", in_harness or shows(BACK_END, f"candidate.{member}")


def command_lines():
    for name, command in cli.commands.items():
        pages = [text for text in map(page, PAGES) if shows(text, name)]
        yield f"command {name}", shows(page("runs.md"), f"tuitune {name}")
        flags = [flag for each in command.params for flag in each.opts if flag.startswith("-")]
        yield from ((f"command {name} {flag}", any(shows(text, flag) for text in pages)) for flag in flags)
    yield from ((f"export {name}", shows(section("formats.md", "Exports"), name)) for name in FORMATS)
    yield from ((f"strategy {name}", shows(page("search.md"), name)) for name in plugins.registered("strategies"))


def back_end_key_lines():
    for name in plugins.registered("backends"):
        if f"backends/{name}.md" in PAGES:
            text = page(f"backends/{name}.md")
        else:
            text = page("search.md") if name == "replay" else section("backends.md", f"`{name}`")
        for key in fields_of(plugins.load("backends", name).Options):
            yield f"study {name}.{key}", shows(text, key)


def surface():
    """Each line that the code has, and whether the manual shows it."""
    return dict([*api_lines(), *plug_in_lines(), *command_lines(), *back_end_key_lines()])


if __name__ == "__main__":
    print("\n".join(line for line, is_shown in surface().items() if is_shown))
