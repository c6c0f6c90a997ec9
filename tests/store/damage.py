"""A real journal, damaged, and all that a viewer reads from one."""

import re
from pathlib import Path

import tuitune
from tuitune.report.summary import summary_lines
from tuitune.sources.opening import open_source

LINES = (Path(__file__).parents[1] / "promises/format_1/run/events.jsonl").read_bytes().splitlines(keepends=True)
VALUE = re.compile(rb'(?<=[:\[,])(?:-?[\d.e-]+|true|false|"[^"]*"(?!:)|\[[^][]*\]|\{[^{}]*\})')
ODD = (
    b'0 -1 1 2 13 14 300 3000000000 18446744073709551616 1e308 -1e308 1e-320 null true "" "X" [] {} [0] {"Y":1}'.split()
)
BY_KIND = {}
for number, line in enumerate(LINES[1:], start=1):
    BY_KIND.setdefault(line.split(b'"')[3], []).append(number)
KINDS = list(BY_KIND.values())


def damaged(choose):
    """`choose(n)` gives a number below n. Rare kinds of event are hit as often as common ones."""
    lines = list(LINES)
    for _ in range(1 + choose(4)):
        kind = KINDS[choose(len(KINDS))]
        at, other, how = kind[choose(len(kind))], 1 + choose(len(lines) - 1), choose(8)
        if how == 0:
            lines[at] = b"\0" * len(lines[at])
        elif how == 1:
            lines[at], lines[other] = lines[other], lines[at]
        elif how == 2:
            lines[other] = lines[at]
        elif how == 3:
            lines[at + 1 :] = [b""] * len(lines[at + 1 :])
        elif values := list(VALUE.finditer(lines[at])):
            value = values[choose(len(values))]
            lines[at] = lines[at][: value.start()] + ODD[choose(len(ODD))] + lines[at][value.end() :]
    return b"".join(lines)


def read_everything(folder):
    source = open_source(folder)
    run = tuitune.Run(source)
    summary_lines(source.table)
    for candidate in run.candidates():
        source.details(candidate.id)
        run.samples(candidate.id)
    run.export("json"), run.export("csv"), run.export("markdown")
    return run
