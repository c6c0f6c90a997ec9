"""The tests that every back end must pass, as a class to inherit. It needs pytest.

class TestMine(BackendContract):
    rejection = "unknown opcode"

    def write_study(self, folder): ...
"""

import collections
import enum
import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pytest
from msgspec import toml

__all__ = ["SKIP_REASON", "BackendContract", "Case"]

SKIP_REASON = "not for this shape"


class Case(enum.IntEnum):
    """What the kernel is to do for each value of the study's parameter `CASE`."""

    RIGHT = 0
    # Also correct, but built from different code.
    OTHER = 1
    # Builds the same bytes as RIGHT.
    SAME = 2
    WRONG = 3
    # Rejected by the compiler, with `rejection` in its message.
    REJECTED = 4
    # Skipped by the kernel's code, for SKIP_REASON.
    SKIPPED = 5
    # Kills its process, or corrupts its device's context.
    CRASHES = 6
    HANGS = 7
    # Correct like OTHER, but measured last, to show that the worker recovers from the failures.
    AFTER = 8


Rows = dict[Case, dict[str, Any]]


def make_interpreter(folder: Path, only: Collection[str] | None = None) -> Path:
    """Makes a virtual environment with this one's packages, or `only` some of them, but without tuitune."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    for entry in (entry for place in site.getsitepackages() for entry in Path(place).glob("*")):
        wanted = only is None or entry.name.startswith(tuple(only))
        if wanted and "tuitune" not in entry.name and not (packages / entry.name).exists():
            (packages / entry.name).symlink_to(entry)
    return folder / "bin" / "python"


class Trial:
    """A study in a temporary folder, and a way to run the real `tuitune` command on it."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.root = root
        self.folder = root / "my étude"
        self.folder.mkdir()
        folders = {"XDG_CACHE_HOME": "cache", "XDG_STATE_HOME": "state", "TUITUNE_LOCK_DIR": "locks"}
        own = {variable: str(root / name) for variable, name in folders.items()}
        self._env = {**own, **env}

    def write(self, study: dict[str, Any], **lanes: Any) -> None:
        """`lanes` is added to both lanes' tables."""
        for lane in ("compile", "benchmark"):
            study[lane] = {**study.get(lane, {}), **lanes}
        (self.folder / "study.toml").write_bytes(toml.encode(study))

    def tuitune(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "tuitune", *arguments]
        done = subprocess.run(command, cwd=self.root, env=os.environ | self._env, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def run(self, name: str, *options: str) -> subprocess.CompletedProcess[str]:
        return self.tuitune("run", str(self.folder / "study.toml"), "--out", name, "--headless", *options)

    def rows(self, name: str) -> Rows:
        exported = self.tuitune("export", name)
        assert exported.returncode == 0, exported.stderr
        return {Case(row["params"]["CASE"]): row for row in json.loads(exported.stdout)["candidates"]}


class BackendContract:
    """Inherit from this and define `write_study`. Both lanes run in an interpreter that does not have tuitune."""

    # Leave out what the toolchain cannot express.
    cases: ClassVar[Collection[Case]] = tuple(Case)
    rejection: ClassVar[str]
    # The names of the metrics that a build reports.
    build_metrics: ClassVar[Collection[str]] = ()
    # Text that the error message must contain if the toolchain is missing. None if there is no toolchain.
    advice: ClassVar[str | None] = None
    hang_timeout_s: ClassVar[float] = 5

    def write_study(self, folder: Path) -> dict[str, Any]:
        """Writes the kernel and its harness, and returns all the study's tables except `space`."""
        raise NotImplementedError

    def has_device(self) -> bool:
        """Whether the device is present. Without it, only the compile lane is tested."""
        return True

    def environment(self) -> dict[str, str]:
        """Environment variables for the runner, such as those that let it find the back end's entry point."""
        return {}

    def _trial(self, root: Path, **lanes: Any) -> Trial:
        trial = Trial(root, self.environment())
        study = self.write_study(trial.folder)
        study["space"] = {"CASE": sorted(map(int, self.cases))}
        study["benchmark"] = {"timeout_s": self.hang_timeout_s, "iterations": 3, **study.get("benchmark", {})}
        # One at a time, so that the cases are measured in their order.
        study["compile"] = {"jobs": 1, **study.get("compile", {})}
        trial.write({"select": {"finalists": 0}, **study}, **lanes)
        return trial

    @pytest.fixture(scope="class")
    @classmethod
    def trial(cls, tmp_path_factory: pytest.TempPathFactory) -> Trial:
        python = make_interpreter(tmp_path_factory.mktemp("interpreter"))
        return cls()._trial(tmp_path_factory.mktemp("contract"), python=str(python))

    @pytest.fixture(scope="class")
    @classmethod
    def built(cls, trial: Trial) -> Rows:
        done = trial.run("built", "--compile-only")
        assert done.returncode == 0, done.stderr
        return trial.rows("built")

    @pytest.fixture(scope="class")
    @classmethod
    def measured(cls, trial: Trial, built: Rows) -> Rows:
        if not cls().has_device():
            pytest.skip("needs the device")
        done = trial.run("measured")
        assert done.returncode == 0, done.stderr
        return trial.rows("measured")

    def _row(self, rows: Rows, case: Case) -> dict[str, Any]:
        if case not in self.cases:
            pytest.skip(f"the study has no {case.name}")
        return rows[case]

    def test_it_compiles_without_the_device(self, built: Rows) -> None:
        for case in set(built) - {Case.REJECTED, Case.SKIPPED}:
            assert built[case]["status"] == "compiled", built[case]["error"]

    def test_a_rejection_is_a_row_that_names_the_cause(self, built: Rows) -> None:
        row = self._row(built, Case.REJECTED)
        assert row["status"] == "compile_error"
        assert self.rejection in row["error"]["summary"], row["error"]

    def test_a_kernel_can_skip_with_a_reason(self, built: Rows) -> None:
        row = self._row(built, Case.SKIPPED)
        assert (row["status"], row["error"]["summary"]) == ("skipped", SKIP_REASON), row

    def test_a_second_run_takes_its_builds_from_the_cache(self, trial: Trial, built: Rows) -> None:
        trial.run("again", "--compile-only")
        assert (built[Case.RIGHT]["cached"], trial.rows("again")[Case.RIGHT]["cached"]) == (False, True)

    def test_a_build_reports_its_metrics(self, built: Rows) -> None:
        if not self.build_metrics:
            pytest.skip("its builds have no metrics")
        assert set(self.build_metrics) <= set(built[Case.RIGHT]["metrics"])

    def test_right_kernels_are_checked_and_timed(self, measured: Rows) -> None:
        for case in {Case.RIGHT, Case.OTHER, Case.AFTER} & set(measured):
            row = measured[case]
            assert (row["status"], row["checked"], row["duplicate_of"]) == ("ok", True, None), row
            assert row["time_s"] > 0

    def test_an_equal_binary_is_measured_once(self, measured: Rows) -> None:
        assert self._row(measured, Case.SAME)["duplicate_of"] == measured[Case.RIGHT]["id"]

    @pytest.mark.parametrize(
        ("case", "status"), [(Case.WRONG, "wrong"), (Case.CRASHES, "run_error"), (Case.HANGS, "timeout")]
    )
    def test_a_failure_is_a_row(self, measured: Rows, case: Case, status: str) -> None:
        row = self._row(measured, case)
        assert (row["status"], row["time_s"]) == (status, None), row

    def test_a_missing_device_is_one_message(self, trial: Trial, built: Rows) -> None:
        if self.has_device():
            pytest.skip("the device is here")
        self._assert_refused(trial, "--compile-only")

    def test_a_missing_toolchain_is_one_message(self, tmp_path: Path) -> None:
        if self.advice is None:
            pytest.skip("it has no toolchain of its own")
        python = make_interpreter(tmp_path / "bare", only=["numpy"])
        trial = self._trial(tmp_path, python=str(python), env={"PATH": str(python.parent)})
        self._assert_refused(trial, self.advice, *([] if self.has_device() else ["--compile-only"]))

    def _assert_refused(self, trial: Trial, advice: str, *options: str) -> None:
        done = trial.run("refused", "--compile-jobs", "2", *options)
        assert (done.returncode, done.stderr.count(advice)) == (1, 1), done.stderr
        statuses = collections.Counter(row["status"] for row in trial.rows("refused").values())
        assert set(statuses) <= {"queued"}, statuses
        assert not list((trial.root / "refused").rglob("compile.log"))
