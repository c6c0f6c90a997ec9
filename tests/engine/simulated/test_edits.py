"""What an edit, or its undoing, does at each moment of a run."""

import asyncio

import pytest

from tests.engine.simulated.virtual_time import in_virtual_time
from tests.engine.simulated.world import BUGGY, COMMENTED, FASTER, FIRST, TYPO, World
from tuitune.model import commands
from tuitune.model.candidate import Purpose
from tuitune.model.errors import RunError
from tuitune.workers.jobs import Task


def once(world, when, action):
    """Does something as the first job of a kind starts."""
    done = []

    def on_start(seen):
        if when(seen) and not done:
            done.append(action())

    world.on_start = on_start
    return done


def in_finals(seen):
    return seen.job.purpose is Purpose.FINALS


def change(world, what, undo=False):
    if what == "kernel":
        world.edit("kernel", FIRST if undo else FASTER)
    elif what == "typo":
        world.edit("kernel", FIRST if undo else TYPO)
    elif what == "bench":
        world.edit("bench", 0 if undo else 1)
    elif what == "flags":
        world.level = 0 if undo else 1
        world.save_study()
    else:
        world.toolchain = 0 if undo else 1


@pytest.mark.parametrize("reproducible", [True, False])
@pytest.mark.parametrize("what", ["kernel", "typo", "bench", "flags", "toolchain"])
@in_virtual_time
async def test_undoing_an_edit_brings_back_the_rows_and_the_verdict_with_no_job(tmp_path, what, reproducible):
    world = World(tmp_path, reproducible=reproducible, noise=0.01)
    first = await world.resume()
    verdict, shipped = world.verdict(), world.shipped[-1].binary
    change(world, what)
    await world.resume()
    assert world.verdict() != verdict
    change(world, what, undo=True)
    world.jobs.clear()
    again = await world.resume()
    assert world.jobs == []
    assert again.column("time_s").tolist() == first.column("time_s").tolist()
    assert (world.verdict(), world.shipped[-1].binary) == (verdict, shipped)
    assert not again.facts.notices


@in_virtual_time
async def test_re_running_the_failures_of_an_undone_typo_measures_nothing(tmp_path):
    world = World(tmp_path)
    await world.resume()
    change(world, "typo")
    await world.rerun([0])
    assert world.statuses() == ["compile_error"] * 4
    change(world, "typo", undo=True)
    world.jobs.clear()
    await world.rerun([0, 1, 2, 3])
    assert (world.statuses(), world.jobs) == (["ok"] * 4, [])
    await world.rerun([0])
    assert world.measurements()[0].job.id == 0


@in_virtual_time
async def test_an_edit_that_leaves_the_binaries_the_same_is_built_and_not_measured(tmp_path):
    world = World(tmp_path)
    await world.resume()
    world.edit("kernel", COMMENTED)
    world.jobs.clear()
    await world.resume()
    assert [seen.job.task for seen in world.jobs if seen.job.id < 2] == [Task.BUILD] * 2
    assert world.table.numbers("kernel").tolist() == [COMMENTED] * 4


@in_virtual_time
async def test_adding_a_value_leaves_the_other_rows_as_they_are(tmp_path):
    world = World(tmp_path)
    await world.resume()
    world.values = [*world.values, 5]
    world.save_study()
    world.jobs.clear()
    await world.resume()
    assert {seen.job.id for seen in world.jobs if seen.job.purpose is Purpose.ATTEMPT} == {4}


@in_virtual_time
async def test_an_edit_during_the_finals_ships_nothing_that_is_wrong(tmp_path):
    world = World(tmp_path)
    once(world, in_finals, lambda: world.edit("kernel", BUGGY))
    await world.resume()
    assert "wrong" in world.statuses()
    (shipped,) = world.shipped
    assert shipped.binary.code == BUGGY and not shipped.binary.is_wrong()
    assert {seen.job.purpose for seen in world.jobs if seen.job.task is Task.BUILD} == {Purpose.ATTEMPT}


@pytest.mark.parametrize("reproducible", [True, False])
@in_virtual_time
async def test_a_lost_binary_is_built_again_and_measured_again_if_it_differs(tmp_path, reproducible):
    world = World(tmp_path, reproducible=reproducible, keys={"select": {"finalists": 0}})
    await world.resume()
    best = world.verdict().best
    world.folders.clear()
    world.jobs.clear()
    world.keys = {"select": {"finalists": 0, "finalize": "ship"}}
    world.save_study()
    await world.resume()
    assert [seen.job.task for seen in world.jobs] == [Task.BUILD] + [Task.MEASURE] * (not reproducible)
    assert [(seen.job.id, seen.binary is not None) for seen in world.shipped] == [(best, True)]


@in_virtual_time
async def test_a_finalize_that_was_cut_short_runs_again_for_the_best_before_it(tmp_path):
    world = World(tmp_path)
    await world.resume()
    change(world, "kernel")
    once(world, lambda seen: seen.job.purpose is Purpose.FINALIZE, world.interrupt)
    await world.resume()
    change(world, "kernel", undo=True)
    await world.resume()
    assert [(seen.binary.code, seen.status) for seen in world.shipped] == [(FIRST, "ok"), (FASTER, None), (FIRST, "ok")]


@pytest.mark.parametrize("mistake", ["]]\n", 'constraints = ["1 // (X - 2) < 9"]\n'])
@in_virtual_time
async def test_a_bad_reload_is_refused_and_the_run_goes_on(tmp_path, mistake):
    world = World(tmp_path)
    once(world, in_finals, lambda: (world.save_study(mistake), world.send(commands.Rerun([0]))))
    table = await world.resume()
    assert (world.verdict().kind, table.column("attempt").tolist()) == ("winner", [1] * 4)
    assert "study.toml" in table.facts.notices["study"].text
    assert not (world.run.path / "study/study.toml").read_text().startswith(mistake)


@pytest.mark.parametrize("purpose", [Purpose.ATTEMPT, Purpose.FINALS, Purpose.DRIFT])
@in_virtual_time
async def test_a_candidate_that_was_once_wrong_stays_so_until_its_inputs_change(tmp_path, purpose):
    world = World(tmp_path, reproducible=False, keys={"baseline": {"X": 1}})
    world.slips = lambda seen: (seen.job.id, seen.job.purpose) == (0, purpose)
    await world.resume()
    world.slips = lambda seen: False
    await world.rerun([0])
    assert world.statuses() == ["wrong", "ok", "ok", "ok"]
    assert "attempt 1 of #0 was wrong" in world.table.errors[0].trace
    world.keys["benchmark"], measured = {"iterations": 2}, world.table.measurement[1]
    world.save_study()
    await world.rerun([0])
    assert world.statuses() == ["wrong", "ok", "ok", "ok"]
    assert world.table.measurement[1] != measured
    world.edit("bench", 1)
    await world.resume()
    assert world.statuses() == ["ok"] * 4
    world.edit("bench", 0)
    await world.resume()
    assert world.statuses()[0] == "wrong"


@pytest.mark.parametrize(("device", "measured_again"), [("cpu", True), ("board", False)])
@in_virtual_time
async def test_times_from_another_model_of_cpu_do_not_count(tmp_path, monkeypatch, device, measured_again):
    world = World(tmp_path, device_prefix=device, keys={"select": {"finalists": 0}})
    await world.resume()
    world.jobs.clear()
    monkeypatch.setattr("tuitune.engine.inputs.revision.cpu_identity", lambda: "another")
    await world.resume()
    assert any(seen.job.task is Task.MEASURE for seen in world.jobs) == measured_again
    assert world.statuses() == ["ok"] * 4


@in_virtual_time
async def test_a_run_does_not_go_on_with_another_model_of_gpu(tmp_path):
    world = World(tmp_path, device_prefix="gpu", keys={"select": {"finalists": 0}})
    world.facts = {"gpu": "large"}
    await world.resume()
    world.jobs.clear()
    world.facts = {"gpu": "small"}
    with pytest.raises(RunError, match="timed on large"):
        await world.rerun([0])
    assert all(seen.job.task is Task.BUILD for seen in world.jobs)
    world.facts = {"gpu": "large"}
    await world.resume()
    assert world.statuses() == ["ok"] * 4


@in_virtual_time
async def test_a_wrong_answer_counts_for_every_row_with_that_binary(tmp_path):
    world = World(tmp_path, keys={"select": {"finalists": 0}})
    await world.resume()
    await world.rerun([2, 3])
    world.slips = lambda seen: True
    await world.rerun([3])
    assert world.statuses() == ["ok", "ok", "wrong", "wrong"]


@in_virtual_time
async def test_an_input_that_never_holds_still_ends_the_run_and_fails_no_candidate(tmp_path):
    world = World(tmp_path)
    world.on_start = lambda seen: asyncio.get_running_loop().call_soon(world.edit, "bench", len(world.jobs))
    with pytest.raises(RunError, match="bench keeps changing"):
        await world.resume()
    world.table = world.read_table()
    assert set(world.statuses()) <= {"queued", "compiled"}
