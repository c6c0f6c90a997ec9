"""The size limits for other tools' results, and the errors for files that cannot be read."""

MAX_FILE_BYTES = 2 << 30
# Real results compress by up to about 50 times, and a gzip bomb by about 1,000.
MAX_GZIP_RATIO = 200
MAX_RECORD_BYTES = 16 << 20
MAX_HEADER_CHARS = 1 << 18
MAX_NAME_CHARS = 1_000
MAX_COLUMNS = 2_000
MAX_WORKLOADS = 100_000
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000


class ContentError(ValueError):
    """A file's content cannot be read. The caller puts the file's name in front of the message."""


class ColumnsError(ContentError):
    """A table can be read once the user says what these columns are."""

    def __init__(self, message: str, columns: list[str]) -> None:
        super().__init__(message)
        self.columns = columns


def require_at_most(limit: int, count: int, noun: str) -> None:
    if count > limit:
        raise ContentError(f"more than the limit of {limit:,} {noun}")
