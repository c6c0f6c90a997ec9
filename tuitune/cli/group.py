"""The top-level command: it runs `watch` when no command is named, and groups its help by task."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tuitune.cli import options
from tuitune.model.errors import InputError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

COMMANDS_BY_TASK = {
    "Set up a study": ("demo", "init", "capture", "check", "schema"),
    "Tune": ("run", "stop", "resume"),
    "Look at results": ("watch", "show", "explain", "compare"),
    "Fix failures": ("rerun", "repro"),
    "Use the results": ("best", "dispatch", "export"),
    "Manage machines": ("cache", "worker"),
}


class CommandGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"] and not ctx.resilient_parsing:
            args = [*args[1:2], "--help"]
        if not args:
            # With nothing typed yet, it is a command that the shell is to complete.
            args = [] if ctx.resilient_parsing else ["watch"]
        elif args[0].partition("=")[0] in ("--", "--rerun-command", *options.READING_FLAGS) or (
            args[0] not in self.commands and args[0][:1] != "-"
        ):
            args = ["watch", *args]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for task, names in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                # With no limit, click wraps a long summary instead of cutting it.
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(sys.maxsize)) for name in names]
                )

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        return super().shell_complete(ctx, incomplete) or options.PATH.shell_complete(
            ctx, self.commands["watch"].params[0], incomplete
        )


def require_current_folder() -> None:
    try:
        Path.cwd()
    except FileNotFoundError:
        raise InputError("the current folder has been deleted. Change to one that exists.") from None
