import asyncio
import json

import pytest

import tuitune
from tests.kernels import command_study, gate, reports


def built_in_python(project):
    project.write("kernel.py", "def work(X, NAME):\n    assert X != 3, 'three'\n    return sum(range(X * 100)) > 0\n")
    return tuitune.Study(
        backend="python",
        options={"source": "kernel.py", "function": "work"},
        space={"X": tuitune.Range(min=1, max=3), "NAME": ["a"]},
        select=tuitune.Select(finalists=0),
        directory=str(project.folder),
    )


def test_build_run_read_and_rerun(project):
    run = tuitune.run(built_in_python(project), project.out)
    assert (run.state, run.verdicts()[0].kind) == ("finished", "unconfirmed")
    frame = tuitune.open_run(project.out).to_frame()
    assert frame["status"].tolist() == ["ok", "ok", "run_error"]
    assert frame["X"].tolist() == [1, 2, 3]
    assert frame.loc[0, "time_s"] == run.candidate(0).time_s
    assert "three" in frame.loc[2, "error"]
    assert len(run.samples(0)) > 1
    before = tuitune.open_run(project.out)
    project.edit("kernel.py", "X != 3", "X != 4")
    assert not run.rerun().wait().candidates("failed")
    changes = tuitune.compare(before, project.out)
    assert (changes.matched, len(changes.mended), list(changes.environment)) == (3, 1, ["the file kernel.py"])


async def test_from_async_code_where_a_loop_is_running(project):
    study = built_in_python(project)
    assert tuitune.run(study, project.root / "blocking", budget=1, strategy="grid").state == "finished"
    assert len((await tuitune.run_async(study, project.out)).candidates()) == 3


async def test_cancelling_stops_the_run(project):
    command_study(project, gate("go"))
    running = asyncio.create_task(tuitune.run_async(project.study, project.out))
    while not project.statuses()["benchmarking"]:
        await asyncio.sleep(0.02)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert tuitune.open_run(project.out).state == "interrupted"


def test_a_loaded_study_that_is_changed_runs_as_changed(project):
    command_study(project, reports("time_s", "{X}"))
    study = tuitune.load_study(project.study)
    study.space["X"] = [7]
    assert [each.time_s for each in tuitune.run(study, project.out).candidates()] == [7]


def test_mistakes_raise_from_one_family(project):
    study = built_in_python(project)
    study.constraints = ["Y > 1"]
    with pytest.raises(tuitune.StudyError, match="unknown name 'Y'"):
        tuitune.run(study, project.out)
    study.constraints = []
    project.write("kernel.py", "import nothing_of_the_kind")
    with pytest.raises(tuitune.RunError, match="nothing_of_the_kind"):
        tuitune.run(study, project.out)


@pytest.mark.parametrize("option", [{"budget": 0}, {"budget": True}, {"seed": 2**64}, {"compile_jobs": 10**6}])
def test_a_bad_option_is_refused_before_a_run_is_made(project, option):
    with pytest.raises(tuitune.InputError, match=next(iter(option))):
        tuitune.start(built_in_python(project), project.out, **option)
    assert not project.out.exists()


def test_integers_stay_integers_where_a_row_lacks_one(tmp_path):
    (path := tmp_path / "results.csv").write_text("param.tile,param.seed,time_ms\n8,7,1.5\n16,,2.5\n")
    seeds = tuitune.open_run(path).to_frame()["seed"]
    assert (seeds[0], seeds.isna().tolist(), str(seeds.dtype)) == (7, [False, True], "Int64")


def test_workload_keys_stay_integers_where_a_row_lacks_one(tmp_path):
    rows = [{"N": 64, "seed": 7, "time_ms": 1}, {"time_ms": 2}, {"N": 32, "seed": 5, "time_ms": 3}]
    (path := tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = tuitune.open_run(path, workload_columns=["N"], columns={"seed": "parameter"})
    frame = run.to_frame()
    assert frame.dtypes[["N", "seed", "duplicate_of"]].astype(str).tolist() == ["Int64"] * 3
    assert (frame["N"][0], frame["seed"][0]) == (64, 7)


def test_a_frame_keeps_a_parameter_that_is_named_like_a_flag(tmp_path):
    (path := tmp_path / "results.csv").write_text("param.cached,time_ms\nl1,1.5\nl2,2.5\n")
    frame = tuitune.open_run(path).to_frame()
    assert (frame["param.cached"].tolist(), frame["cached"].tolist()) == (["l1", "l2"], [False, False])


def test_an_unknown_option_is_named(project):
    with pytest.raises(TypeError, match=r"unknown option 'budjet'.*budget"):
        tuitune.start(built_in_python(project), project.out, budjet=3)
