"""`schema`: describe `study.toml` to editors."""

import json

from tuitune.cli.exits import Exit
from tuitune.cli.output import standard_output
from tuitune.study.json_schema import study_schema


def print_schema() -> Exit:
    with standard_output() as out:
        print(json.dumps(study_schema(), indent=2), file=out)
    return Exit.OK
