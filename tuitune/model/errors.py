"""The errors that reach a user as one message, without a traceback, and the one that user code raises to skip."""

from collections.abc import Iterable


class TuituneError(Exception):
    """The base of every error that tuitune raises on purpose."""


class InputError(TuituneError):
    """A study, file, filter or option cannot be used as it is."""


class StudyError(InputError):
    """A mistake in a study."""


class FilterError(InputError):
    """A mistake in a filter."""


class RunError(TuituneError):
    """The run itself cannot go on. Its directory stays whole and can be resumed."""


class Skip(Exception):
    """Raised by a kernel's code or a harness: this candidate does not apply, for the reason given."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to a mistyped one."""
    # Every worker imports this module, and none needs difflib to start.
    import difflib

    by_folded = {choice.casefold(): choice for choice in valid}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.6):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(list(by_folded.values())[:24])}." if by_folded else ""
