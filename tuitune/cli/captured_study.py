"""Writes the files that turn a kernel's captured calls into a study: the index, the harness and `study.toml`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tuitune.backends.cuda.cubin import FIGURES
from tuitune.backends.triton.capture.notes import Captured
from tuitune.backends.triton.configs import CONFIG_KEYWORDS
from tuitune.backends.triton.recorded import CALLS_FOLDER, FORMAT, INDEX_NAME, write_privately
from tuitune.model.text import count_of
from tuitune.study.document import STUDY_FILE_NAME
from tuitune.study.plan import RESERVED_NAMES

_HARNESS = f'''from pathlib import Path

from tuitune.backends.triton.recorded import recorded_arguments


def arguments(workload, rng):
    """What the program passed, by name. Its tensors are NumPy arrays, with the same strides."""
    return recorded_arguments(Path(__file__).parent / "{CALLS_FOLDER}", workload)


# Until there is a reference, outputs are checked against the first configuration's. It returns them by name:
#
# def reference(arguments):
#     return {{"out": arguments["x"].astype("float32") * 2}}
'''
_ALWAYS_SHOWN = ("num_warps", "num_stages")


def write_study(calls: Sequence[Captured], arch: str, python: str) -> str:
    """Writes the study, and returns a one-line summary of it."""
    folder = Path(calls[0].study_dir)
    defaults = {name: value for call in calls for name, value in call.defaults.items()}
    configs, baseline = _configs_of(calls, defaults)
    workloads = _workloads_of(calls, taken={*baseline, *RESERVED_NAMES, *FIGURES})
    index = {
        "format": FORMAT,
        "sources": list(dict.fromkeys(name for call in calls for name in call.sources)),
        "import_folders": list(dict.fromkeys(name for call in calls for name in call.import_folders)),
        "defaults": defaults,
        "calls": [{"workload": workload, **call.call} for workload, call in zip(workloads, calls, strict=True)],
    }
    files = {
        f"{CALLS_FOLDER}/{INDEX_NAME}": json.dumps(index),
        f"{CALLS_FOLDER}/.gitignore": "# The program's own data.\n*\n",
        "harness.py": _HARNESS,
        STUDY_FILE_NAME: _study_text(calls, configs, baseline, workloads, arch, python),
    }
    for name, text in files.items():
        write_privately(folder / name, text.encode())
    size_mb = sum(path.stat().st_size for path in (folder / CALLS_FOLDER).glob("*.bin")) / 1e6
    return (
        f"{count_of(len(configs), 'configuration')}, {count_of(len(calls), 'workload')}, {size_mb:,.1f} MB of tensors"
    )


def _configs_of(calls: Sequence[Captured], defaults: Mapping[str, Any]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The configurations, all with the same keys, and the baseline.

    The baseline is the first configuration that survives Triton's pruning on the most workloads.
    """
    every, defaults = [params for call in calls for params in call.configs], {**CONFIG_KEYWORDS, **defaults}
    names = [name for name in dict.fromkeys(name for params in every for name in params) if name not in CONFIG_KEYWORDS]
    for name in CONFIG_KEYWORDS:
        if name in _ALWAYS_SHOWN or any(params.get(name, defaults[name]) != defaults[name] for params in every):
            names.append(name)

    def filled(params: Mapping[str, Any]) -> dict[str, Any]:
        return {name: params[name] if name in params else defaults[name] for name in names}

    configs = {repr(config): config for config in map(filled, every)}
    kept = [{repr(filled(call.configs[place])) for place in call.kept} for call in calls]
    return list(configs.values()), configs[max(configs, key=lambda config: sum(config in each for each in kept))]


def _workloads_of(calls: Sequence[Captured], taken: set[str]) -> list[dict[str, Any]]:
    """One workload for each call: the autotuner's key, and the tensors' types if only they tell two calls apart."""
    keys = dict.fromkeys(name for call in calls for name in call.key)
    columns = {name: [call.key.get(name, "default") for call in calls] for name in keys}
    for tensor in dict.fromkeys(name for call in calls for name in call.types):
        types = [call.types.get(tensor, "none") for call in calls]
        if _count_distinct([*columns.values(), types]) > _count_distinct(list(columns.values())):
            label = "dtype" if "dtype" not in columns else f"dtype_{tensor.replace('[', '_').replace(']', '')}"
            columns[label] = types
    if _count_distinct(list(columns.values())) < len(calls):
        columns["call"] = list(range(1, len(calls) + 1))
    names = [f"{name}_" if name in taken else name for name in columns]
    return [
        dict(zip(names, (values[place] for values in columns.values()), strict=True)) for place in range(len(calls))
    ]


def _count_distinct(columns: list[list[Any]]) -> int:
    """The number of distinct rows. A study, like Python, treats 1 and 1.0 as the same value."""
    rows = zip(*columns, strict=True)
    return len({tuple(tuple(value) if isinstance(value, list) else value for value in row) for row in rows}) or 1


def _study_text(
    calls: Sequence[Captured],
    configs: list[dict[str, Any]],
    baseline: dict[str, Any],
    workloads: list[dict[str, Any]],
    arch: str,
    python: str,
) -> str:
    first = calls[0]
    lines = [f"name = {_toml(first.kernel)}", 'backend = "triton"', 'harness = "harness.py"']
    if workloads[0]:
        lines += ["", "# One for each key that the program called the kernel with.", *_listed("workloads", workloads)]
    lines += ["", "# The decorator's. You can add others.", *_listed("configs", configs)]
    lines += [f"baseline = {_toml(baseline)}", "", "[triton]", f'captured = "{CALLS_FOLDER}"']
    arch = arch or first.assumed_arch
    lines.append(
        f"arch = {_toml(arch)}" if arch else '# It builds for this machine\'s GPU. For another: arch = "sm_90"'
    )
    lines += ["# As Triton's autotuner does.", "flush_l2 = true"]
    tables: dict[str, dict[str, Any]] = {
        "compile": {"python": python, "env": first.variables},
        "benchmark": {"python": python, "reset": first.restores},
    }
    for name, table in tables.items():
        if entries := [f"{key} = {_toml(value)}" for key, value in table.items() if value]:
            lines += ["", f"[{name}]", *entries]
    lines += ["", "# Name here any argument that may differ from one configuration to the next, such as partial sums."]
    return "\n".join([*lines, "[check]", "scratch = []", ""])


def _listed(key: str, tables: list[dict[str, Any]]) -> list[str]:
    return [f"{key} = [", *(f"    {_toml(table)}," for table in tables), "]"]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        keys = [key if key.isascii() and key.isidentifier() else _toml(key) for key in value]
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in zip(keys, value.values(), strict=True))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
