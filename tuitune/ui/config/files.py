"""Reading a file of the user's themes or keys."""

import tomllib
from pathlib import Path
from typing import Any

from tuitune.model.errors import InputError

MAX_BYTES = 1 << 16


def read_toml(path: Path, example: str) -> dict[str, Any]:
    """Parses the file. An error shows `example` as a valid line, and leaves it to the caller to name the file."""
    try:
        if not path.is_file():
            raise InputError("it is not a file. Remove it, or put a file there.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES >> 10} kB. Shorten it.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start + 1} is not UTF-8. Save it in that encoding.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not TOML: {error}. A line looks like: {example}") from None
