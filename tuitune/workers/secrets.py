"""Keeping keys and passwords out of results and logs, where a tool has printed one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from tuitune.workers.jobs import Result
from tuitune.workers.log import JobLog

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|CREDENTIAL|AUTH)S?(_|$)", re.IGNORECASE)
# A shorter value could be any word of a message.
MIN_SECRET_CHARS = 8


class Secrets:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._names = {
            value: name
            for name, value in sorted(variables.items(), key=lambda item: -len(item[1]))
            # A value that is a file's path is not itself a secret.
            if _SECRET_NAME.search(name) and len(value) >= MIN_SECRET_CHARS and not os.path.exists(value)  # noqa: PTH110
        }

    def hidden(self, text: str) -> str:
        for value, name in self._names.items():
            text = text.replace(value, f"${name}")
        return text

    def hide_in(self, result: Result, output: str, log_path: Path | None) -> None:
        """`output` is what the log holds."""
        result.summary, result.trace = self.hidden(result.summary), self.hidden(result.trace)
        if crash := result.crash:
            result.take_crash(
                crash._replace(output=self.hidden(crash.output), last_words=self.hidden(crash.last_words))
            )
        result.commands = [self.hidden(command) for command in result.commands]
        if (hidden := self.hidden(output)) != output:
            log = JobLog(log_path)
            log.add(hidden.encode(errors="replace"))
            log.close()
