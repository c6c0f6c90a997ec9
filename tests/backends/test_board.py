"""The board recipe, with a local script as adb and this machine's compiler as the cross-compiler."""

import os

from tests.backends.studies import STANDINS, example


def test_on_stand_in_boards_each_runs_one_candidate_at_a_time(project):
    example(project, "board", {"LANES": [1, 2, 4, 8, 16, 32, 64, 128]})
    project.edit("study.toml", "aarch64-linux-gnu-gcc", "cc")
    boards = [project.root / name for name in ("board-1", "board-2")]
    for board in boards:
        board.mkdir()
    project.env |= {"BOARDS": str(project.root), "PATH": f"{STANDINS / 'board'}:{os.environ['PATH']}"}
    project.run()
    # The stand-in refuses a push to a board that is in use.
    rows = project.candidates()
    assert [(row["status"], row["checked"]) for row in rows] == [("ok", True)] * 8
    assert {row["device"] for row in rows} == {"board-1", "board-2"}
    assert all((board / "tuitune-candidate").exists() for board in boards)
