"""Loads a captured kernel in a compile worker, and gives its call for each candidate."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Mapping
from typing import Any

from tuitune.backends import Candidate, CandidateError, Skip, UnavailableError
from tuitune.backends.sdk import require
from tuitune.backends.triton.call import Call
from tuitune.backends.triton.configs import identity_of
from tuitune.backends.triton.recorded import AGAIN, Recorded
from tuitune.workers.child.user_code import locate, summarise, trace_of

_PRUNED = "Pruned by the kernel's prune_configs_by"


class CapturedKernel:
    def __init__(self, recorded: Recorded) -> None:
        require("cloudpickle", "triton")
        self._recorded = recorded
        self._sites: dict[str, Any] = {}
        sys.path[:0] = map(os.path.abspath, recorded.import_folders)

    def call_for(self, candidate: Candidate) -> tuple[Any, Call]:
        """The kernel as its source now is, and its call."""
        recorded = self._recorded.call_for(candidate.workload)
        try:
            kernel, known = self._load(recorded["launches"])
        except UnavailableError:
            raise
        except Exception as error:
            raise UnavailableError(f"the captured kernel cannot be loaded ({locate(error)}). {AGAIN}") from error
        calls = {self._identity(params): call for params, call in known}
        if (identity := self._identity(candidate.params)) not in calls:
            return kernel, self._new_call(candidate, recorded, known)
        if (call := calls[identity]) is None:
            raise Skip(_PRUNED)
        if isinstance(call, str):
            raise CandidateError(call, repeatable=True)
        return kernel, call

    def _new_call(self, candidate: Candidate, recorded: Mapping[str, Any], known: list[tuple[Any, Any]]) -> Call:
        """For a configuration that the decorator lacks, the program's own grid, heuristics and hooks run again."""
        if (name := recorded["site"]) not in self._sites:
            self._sites[name] = recorded["why_no_site"] or self._checked_site(name, known)
        if isinstance(site := self._sites[name], str):
            raise CandidateError(f"Not among the decorator's configurations, and {site}. Add it there. {AGAIN}")
        if unknown := sorted(candidate.params.keys() & {*site.keywords, *site.computed_names}):
            raise UnavailableError(f"the program itself gives the kernel '{unknown[0]}', so it cannot be a parameter")
        try:
            config = site.config_of(candidate.params)
            call: Call | None = site.call_with(config) if site.allows(config) else None
        except Exception as error:
            raise CandidateError(summarise(error), trace=trace_of(error)) from None
        if call is None:
            raise Skip(_PRUNED)
        return call

    def _checked_site(self, name: str, known: list[tuple[Any, Any]]) -> Any:
        """The site, or why it cannot be trusted."""
        try:
            site = self._load(name)
            for params, call in known:
                if isinstance(call, Call) and site.footprint(site.call_with(site.config_of(params))) != site.footprint(
                    call
                ):
                    return "the program's grid or hooks give other answers outside the program"
        except Exception as error:
            return f"the program's grid or hooks fail outside the program ({summarise(error)})"
        return site

    def _identity(self, params: Mapping[str, Any]) -> str:
        return identity_of(params, self._recorded.defaults)

    def _load(self, name: str) -> Any:
        return pickle.loads((self._recorded.folder / name).read_bytes())
