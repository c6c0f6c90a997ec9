"""Digests of values that may be secret, such as those of environment variables."""

import contextlib
import functools
import hashlib
import hmac
import os
import tempfile
from pathlib import Path

import msgspec

from tuitune.store.files import make_lasting_folder, sync
from tuitune.store.hashing import HASH_CHARS
from tuitune.xdg import state_folder

_KEY_BYTES = 32


def secret_digest(*values: object) -> str:
    """Keyed with the user's own key, so that no one who reads a run or the cache can try guesses against it."""
    data = msgspec.json.encode(values, order="sorted")
    return hmac.new(_key_in(state_folder()), data, hashlib.sha256).hexdigest()[:HASH_CHARS]


@functools.cache
def _key_in(folder: Path) -> bytes:
    path, fresh = folder / "digest.key", os.urandom(_KEY_BYTES)
    with contextlib.suppress(OSError):
        if not path.exists():
            make_lasting_folder(folder)
            # The file is private and complete before it gets its name. If two runs race, the first key stays.
            with tempfile.NamedTemporaryFile(dir=folder) as file, contextlib.suppress(FileExistsError):
                file.write(fresh)
                file.flush()
                os.fsync(file.fileno())
                os.link(file.name, path)
                sync(folder)
        if len(key := path.read_bytes()) == _KEY_BYTES:
            return key
    # With no stored key, digests differ between processes. That only costs a new build.
    return fresh
