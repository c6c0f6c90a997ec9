"""Every public name, argument, flag and study key, one a line: `python -m tests.promises.surface`."""

import dataclasses
import inspect

import msgspec

import tuitune
from tuitune import backends, testing
from tuitune.cli.main import cli
from tuitune.formats import values
from tuitune.formats.exports import FORMATS
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import FileReader, Probe, Reader
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.model import plugins
from tuitune.model.imported import Imported
from tuitune.search.strategy import Strategy


def fields_of(kind):
    if dataclasses.is_dataclass(kind):
        return [each.name for each in dataclasses.fields(kind)]
    return kind.__struct_fields__ if issubclass(kind, msgspec.Struct) else ()


def lines_of(name, thing):
    yield name
    if inspect.isfunction(thing):
        for place, each in enumerate(inspect.signature(thing).parameters.values()):
            if each.name != "self":
                yield f"{name}({each.name}{f', at {place}' if each.kind is each.POSITIONAL_OR_KEYWORD else ''})"
    elif inspect.isclass(thing) and thing.__module__.startswith("tuitune"):
        for member in dict.fromkeys([*fields_of(thing), *vars(thing)]):
            if not member.startswith("_"):
                yield from lines_of(f"{name}.{member}", vars(thing).get(member))


def surface():
    for module in (tuitune, backends, testing):
        for name in module.__all__:
            yield from lines_of(f"{module.__name__}.{name}", getattr(module, name))
    for kind in (Strategy, Reader, FileReader, JsonReader, CsvReader, Probe, Imported, values.seconds, values.flat):
        yield from lines_of(f"{kind.__module__}.{kind.__name__}", kind)
    for name, command in cli.commands.items():
        yield f"command {name}"
        yield from (f"command {name} {flag}" for each in command.params for flag in each.opts if flag[0] == "-")
    yield from (f"export {name}" for name in FORMATS)
    yield from (f"{group} {name}" for group in ("strategies", "readers") for name in plugins.registered(group))
    for name in plugins.registered("backends"):
        yield from (f"study {name}.{key}" for key in fields_of(plugins.load("backends", name).Options))


if __name__ == "__main__":
    print("\n".join(surface()))
