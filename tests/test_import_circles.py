"""No module or folder of the package imports itself by way of others, even for types or inside a function."""

import graphlib
from collections import defaultdict

import grimp
import pytest


def find_circle(package):
    """An import counts between the two modules or folders that lie side by side where its ends' paths part.

    A circle of modules shows as a circle of those, and so does one between folders whose modules have none.
    """
    graph = grimp.build_graph(package, exclude_type_checking_imports=False, cache_dir=None)
    imported_by = defaultdict(set)
    for importer in graph.modules:
        for imported in graph.find_modules_directly_imported_by(importer) - {importer}:
            first, second = ([*name.split("."), "__init__"] for name in (importer, imported))
            depth = next(
                depth for depth, (one, other) in enumerate(zip(first, second, strict=False), 1) if one != other
            )
            imported_by[".".join(second[:depth])].add(".".join(first[:depth]))
    try:
        graphlib.TopologicalSorter(imported_by).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_tuitune_has_no_circle():
    circle = find_circle("tuitune")
    assert not circle, " imports ".join(circle)


FOR_TYPES = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import made.a"


@pytest.mark.parametrize(
    ("files", "members"),
    [
        ({"a": "import made.b", "b": "import made.c", "c": ""}, set()),
        ({"a": "import made.b", "b": FOR_TYPES}, {"made.a", "made.b"}),
        ({"a": "import made.b", "b": "def later():\n    import made.a"}, {"made.a", "made.b"}),
        ({"__init__": FOR_TYPES, "a": "from made import Name"}, {"made.__init__", "made.a"}),
        (
            {"a": "import made.sub.low", "sub/__init__": "", "sub/low": "", "sub/high": "import made.a"},
            {"made.a", "made.sub"},
        ),
    ],
    ids=["none", "for types", "in a function", "through __init__", "through a folder"],
)
def test_each_kind_of_circle_is_found(tmp_path, monkeypatch, files, members):
    for name, code in ({"__init__": ""} | files).items():
        (path := tmp_path / "made" / f"{name}.py").parent.mkdir(exist_ok=True)
        path.write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    assert set(find_circle("made")) == members
