"""A wrong answer stands, unless it is shown to be another candidate's fault."""

import pytest

from tests.engine.real_slots import python_study, slots_of
from tests.engine.test_hostile_candidates import C_PRELUDE
from tests.kernels import DOUBLING_HARNESS, c_study

ONCE = "Wrong once, though right on another try: 1 of 256 values differ"
SOUND, LOSES_A_RACE, ALWAYS_WRONG, SPOILS = range(4)
C_CASES = [
    "",
    'if (access("slipped", F_OK)) { fclose(fopen("slipped", "w")); out[3] = 99; }',
    "out[3] = 99;",
    "memcpy(expected, out, 1024);",
]
KERNEL = """
import os

FACTOR, JOBS = 2, []

def kernel(out, x, CASE):
    global FACTOR
    out[:] = (2 if CASE == 3 else FACTOR) * x
    if CASE == 1 and not os.path.exists("slipped"):
        open("slipped", "w").close()
        out[3] = 99
    JOBS.extend([] if JOBS and JOBS[-1] is out else [out])
    if CASE == 2 or (CASE == 4 and len(JOBS) > 1):
        out[3] = 99
    if CASE == 3:
        FACTOR = 3
"""


@pytest.fixture(params=["c", "python"])
def slots(project, request):
    if request.param == "c":
        c_study(project, C_CASES, prelude=C_PRELUDE)
    else:
        python_study(project, KERNEL, DOUBLING_HARNESS)
    with slots_of(project) as slots:
        yield slots


def test_a_race_that_is_lost_once_is_wrong(slots):
    assert slots.measure(SOUND).status == "ok"
    result = slots.measure(LOSES_A_RACE)
    assert result.status == "wrong" and result.summary.startswith(ONCE), result.summary
    assert "out[3] is 99" in result.trace


def test_one_that_is_always_wrong_is_not_said_to_be_right(slots):
    assert slots.measure(SOUND).status == "ok"
    assert slots.measure(ALWAYS_WRONG).summary.startswith("1 of 256 values differ")


def test_a_wrong_answer_that_another_caused_is_forgiven(slots):
    results = [slots.measure(case) for case in (SOUND, SPOILS, SOUND)]
    assert [result.status for result in results] == ["ok"] * 3, results
    assert results[-1].samples_s


@pytest.mark.parametrize("before", [SOUND, 4])
def test_one_that_needs_a_new_process_is_wrong_after_anyone(project, before):
    python_study(project, KERNEL, DOUBLING_HARNESS)
    with slots_of(project) as slots:
        assert slots.measure(before).status == "ok"
        assert slots.measure(4).summary.startswith(ONCE)


# Each case follows its own script, a step each time that it is loaded, and is right once that has run out.
SCRIPTED = """
import pathlib, time

def load(params, workload, directory):
    script = pathlib.Path(f"script-{params['CASE']}")
    step, _, rest = script.read_text().partition(" ")
    script.write_text(rest)
    if step == "hang":
        pathlib.Path("hanging").touch()
        time.sleep(1000)

    def kernel(out, x):
        out[:] = 2 * x
        out[3] += step == "wrong"

    return kernel
"""


def scripted_study(project, *scripts):
    python_study(project, SCRIPTED, DOUBLING_HARNESS, options="")
    for case, script in enumerate(scripts):
        project.write(f"script-{case}", script)


def test_one_that_is_wrong_after_the_others_only_at_times_is_not_forgiven(project):
    scripted_study(project, "", "wrong right right wrong right right right")
    with slots_of(project) as slots:
        assert slots.measure(0).status == "ok"
        assert slots.measure(1).summary.startswith(ONCE)


def test_a_wrong_answer_in_a_replay_counts_too(project):
    scripted_study(project, "right wrong", "wrong")
    with slots_of(project) as slots:
        assert [slots.measure(case).status for case in (0, 1, 0)] == ["ok", "wrong", "wrong"]


def test_cancelling_its_second_try_does_not_clear_a_candidate(project):
    scripted_study(project, "", "wrong hang")
    with slots_of(project) as slots:
        assert slots.measure(0).status == "ok"
        slots.cancel_measuring(1, when=(project.folder / "hanging").exists)
        assert slots.measure(1).summary.startswith(ONCE)
        project.edit("kernel.py", "2 * x", "x + x")
        slots.reload()
        assert slots.measure(1).status == "ok"
