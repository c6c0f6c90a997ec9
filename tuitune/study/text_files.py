"""Reading the files that a study is written in."""

import io
from pathlib import Path

from tuitune.model.errors import StudyError

MAX_STUDY_BYTES = 1 << 22


def read_text(path: Path, if_missing: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_STUDY_BYTES + 1)
        if len(data) > MAX_STUDY_BYTES:
            raise StudyError(f"a study file can have at most {MAX_STUDY_BYTES >> 20} MB")
        return io.StringIO(data.decode("utf-8-sig"), newline=None).read()
    except FileNotFoundError:
        raise StudyError(if_missing) from None
    except OSError as error:
        raise StudyError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise StudyError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None
