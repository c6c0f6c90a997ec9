"""The compiler on this host and its environment variables, as digests that reveal no value."""

import functools
import os
import re
import sys
from collections.abc import Iterator

from tuitune.engine.variables import OF_A_SESSION, REPLACED
from tuitune.model import plugins
from tuitune.store.bundle import content_of
from tuitune.store.cache import Manifest, path_of
from tuitune.store.secret import secret_digest
from tuitune.workers.child.backend import Backend
from tuitune.workers.jobs import Recipe

# The loader and the worker read these variables, so searching the build's files would not find them.
_ALWAYS_HEEDED = ("LD_", "GLIBC_", "PATH")
_NAME_BYTES = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")
# A program may build a variable's name from parts. These bytes follow a prefix, and precede a suffix.
_AFTER_PREFIX, _BEFORE_SUFFIX = frozenset(b"\0\"'$%{*"), frozenset(b"\"')}s")
_REMEMBERED_SEARCHES = 1 << 16


class Toolchain:
    def __init__(self, recipe: Recipe, facts: dict[str, str]) -> None:
        self.recipe = recipe
        self.facts = facts
        self.backend: type[Backend] = plugins.load("backends", recipe.backend)
        self._options = repr(recipe.options)
        lane = recipe.compile
        inherited = {name: value for name, value in os.environ.items() if name not in REPLACED and name.isprintable()}
        self.variables = {name: secret_digest(name, os.fsencode(value)) for name, value in inherited.items()}
        # Another environment has its own SDK, perhaps under the same version.
        python = lane.python or (sys.prefix if self.backend.variables is None else None)
        # Part of the cache key. Inherited variables are compared later, for each entry.
        self.identity = secret_digest(facts, python, lane.env)
        lasting = {name: digest for name, digest in self.variables.items() if self._is_lasting(name)}
        self.digest = secret_digest(self.identity, lasting)
        values = [self._options, *lane.env.values(), *(inherited[name] for name in lasting)]
        # If so, a copy of the study elsewhere would still be led to these files.
        self.spells_study_dir = any(recipe.study_dir in value for value in values)

    def would_build_alike(self, manifest: Manifest) -> bool:
        """Whether the build had today's value of each variable that it may have used. Its files must be current."""
        differing = {name for name, _ in self.variables.items() ^ manifest.variables.items()}
        return not any(
            self._may_heed(name, manifest.dependencies) for name in differing - self.recipe.compile.env.keys()
        )

    def _is_lasting(self, name: str) -> bool:
        is_named = re.search(rf"\$\{{?{re.escape(name)}\b", self._options)
        return name not in self.recipe.compile.env and bool(is_named or not OF_A_SESSION.match(name))

    def _may_heed(self, name: str, read: dict[str, str]) -> bool:
        heeded = self.backend.variables
        if not self._is_lasting(name):
            # Many programs mention TERM and the like, so only the study's own files are searched for those.
            read = {file: digest for file, digest in read.items() if not file.startswith("/")}
        elif heeded is None or name in heeded or name.startswith(_ALWAYS_HEEDED) or name in self._options:
            return True
        study_dir = self.recipe.study_dir
        return any(digest and _speaks_of(path_of(file, study_dir), digest, name) for file, digest in read.items())


@functools.lru_cache(_REMEMBERED_SEARCHES)
def _speaks_of(path: str, digest: str, variable: str) -> bool:
    """Whether a file holds the name, or a part that a program could put together with another."""
    name = variable.encode()
    cuts = [index for index, byte in enumerate(name) if byte == ord("_") and 0 < index < len(name) - 1]
    with content_of(path) as content:

        def neighbours(text: bytes) -> Iterator[tuple[int, int]]:
            start = -1
            while (start := content.find(text, start + 1)) >= 0:
                end = start + len(text)
                yield content[start - 1] if start else 0, content[end] if end < len(content) else 0

        # A linker keeps "CFLAGS" as the end of "EXTRA_CFLAGS", so what comes before a whole name says nothing.
        return (
            any(after not in _NAME_BYTES for _, after in neighbours(name))
            or any(
                before not in _NAME_BYTES and after in _AFTER_PREFIX
                for cut in cuts
                for before, after in neighbours(name[: cut + 1])
            )
            or any(
                before in _BEFORE_SUFFIX and after not in _NAME_BYTES
                for cut in cuts
                for before, after in neighbours(name[cut:])
            )
        )
