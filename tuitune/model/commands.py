"""What a viewer can ask of a runner, through the run's inbox."""

from typing import TypeAlias

import msgspec

from tuitune.model.candidate import Params


class BaseCommand(msgspec.Struct, tag_field="command", tag=str.lower, omit_defaults=True):
    pass


class Rerun(BaseCommand):
    ids: list[int]
    timeout_s: float | None = None
    # Without it, all that is stale or unfinished is measured too.
    only: bool = False
    # Each also runs under the sanitizers.
    sanitize: bool = False


class Cancel(BaseCommand):
    ids: list[int]


class Pause(BaseCommand):
    pass


class Resume(BaseCommand):
    pass


class Stop(BaseCommand):
    pass


class Resize(BaseCommand):
    """Holds a difference and not a total, so that keys pressed in quick succession add up."""

    by: int


class Try(BaseCommand):
    workload: int
    params: Params


class ProfileRows(BaseCommand):
    """Profiles these rows in depth, with the study's profilers."""

    ids: list[int]
    # Further profilers. These call a slow kernel too.
    use: list[str] = []


Command: TypeAlias = Rerun | Cancel | Pause | Resume | Stop | Resize | Try | ProfileRows
# These commands are only for the current runner, and a later one discards them.
FOR_A_LIVE_RUNNER = (Stop, Pause, Resume, Resize)
