import signal

import pytest

from tests.support import Project

# `nohup` and a script's `&` ignore these, and the processes that the tests signal would inherit that.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


def move_home(monkeypatch, home):
    for variable in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "TUITUNE_LOCK_DIR"):
        monkeypatch.setenv(variable, str(home / variable.lower()))


@pytest.fixture(autouse=True, scope="session")
def folders_of_shared_fixtures(tmp_path_factory):
    """A fixture that several tests share is made before any of them has folders of its own."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        move_home(monkeypatch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test reads or changes the user's cache, settings, recent runs or device locks."""
    move_home(monkeypatch, tmp_path_factory.mktemp("home"))
    for variable in ("CC", "NO_COLOR", "TUITUNE_CACHE_MB"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def project(tmp_path):
    """A study's folder and a run's, with a space and an accent in their path."""
    made = Project(tmp_path / "my étude")
    yield made
    made.close()
