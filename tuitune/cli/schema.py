"""The command that describes `study.toml` to editors."""

import click

from tuitune.cli import options
from tuitune.cli.exits import Exit
from tuitune.cli.output import standard_output


@click.command(epilog=options.example("tuitune schema > study.schema.json"))
def schema() -> Exit:
    """Print a JSON schema of study.toml, for editors.

    \b
    For Taplo or Even Better TOML, start the study with this line:
      #:schema ./study.schema.json
    """
    import json

    from tuitune.study.json_schema import study_schema

    with standard_output() as out:
        print(json.dumps(study_schema(), indent=2), file=out)
    return Exit.OK
