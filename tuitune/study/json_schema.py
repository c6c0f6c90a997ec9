"""A JSON schema of `study.toml`, for editors. No run imports it."""

import contextlib
import inspect
import re
from typing import Any

import msgspec

from tuitune.model import plugins
from tuitune.model.errors import InputError
from tuitune.study.schema import KEYS, LaneSettings, Section, Study

Schema = dict[str, Any]

# The draft that editors support best. It ignores a description beside a `$ref`, so references are inlined.
_DRAFT = "http://json-schema.org/draft-07/schema#"
_COMMENTED_FIELD = re.compile(r"((?:^ +# .*\n)+) +(\w+):", re.MULTILINE)


def study_schema() -> Schema:
    """The schema, with every installed back end. If one cannot be imported, its table accepts any key."""
    schema = _schema_of(Study, *Section.__subclasses__(), *LaneSettings.__subclasses__())
    properties = schema["properties"] = {key: schema["properties"][key] for key in KEYS}
    properties["backend"]["enum"] = list(plugins.registered("backends"))
    properties["search"]["properties"]["strategy"]["enum"] = list(plugins.registered("strategies"))
    schema |= {"dependencies": {}, "allOf": []}
    for name in plugins.registered("backends"):
        chosen = {"properties": {"backend": {"const": name}}, "required": ["backend"]}
        schema["dependencies"][name] = chosen
        properties[name] = {"type": "object"}
        with contextlib.suppress(InputError):
            backend = plugins.load("backends", name)
            properties[name] = {"description": f"The options of the '{name}' back end."} | _schema_of(backend.Options)
            needed = {name: bool(properties[name].get("required"))}
            refused = {"harness": not backend.takes_harness, "space": bool(backend.recording)}
            refused["configs"] = refused["space"]
            rules: Schema = {"required": _those(needed), "properties": dict.fromkeys(_those(refused), False)}
            if not backend.recording:
                rules["anyOf"] = [{"required": ["space"]}, {"required": ["configs"]}]
            schema["allOf"].append({"if": chosen, "then": rules})
    return {"$schema": _DRAFT, "title": "A tuitune study", **schema}


def _those(flags: dict[str, bool]) -> list[str]:
    return [name for name, flag in flags.items() if flag]


def _schema_of(*tables: type) -> Schema:
    """The schema of the first table, with the others inlined in it."""
    references, definitions = msgspec.json.schema_components(tables, ref_template="{name}")
    for table, reference in zip(tables, references, strict=True):
        _describe(definitions[reference["$ref"]]["properties"], table)
    schema: Schema = _for_toml(references[0], definitions)
    return schema


def _for_toml(node: Any, definitions: dict[str, Schema]) -> Any:
    """Resolves references, closes tables to unknown keys, and drops null, which TOML lacks."""
    if isinstance(node, list):
        return [_for_toml(item, definitions) for item in node if item != {"type": "null"}]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        node = {"additionalProperties": False} | definitions[node["$ref"]] | node
        del node["$ref"], node["title"]
    node = {key: _for_toml(value, definitions) for key, value in node.items() if value is not None}
    if len(node.get("anyOf", ())) == 1:
        node |= node.pop("anyOf")[0]
    return node


def _describe(properties: dict[str, Schema], table: type) -> None:
    """Takes each key's description from the comment above its field, since back ends cannot use msgspec's `Meta`."""
    for base in reversed(table.__mro__):
        with contextlib.suppress(OSError, TypeError):  # A class with no source.
            for comment, key in _COMMENTED_FIELD.findall(inspect.getsource(base)):
                if key in properties:
                    properties[key]["description"] = " ".join(re.findall("# (.*)", comment))
