"""The finals, `strict` and `finalize`, through real runs."""

from tests.kernels import DOUBLING_HARNESS, c_study, command_study, reports
from tests.support import QUICK

COST = 'objective = "cost"\nfinalize = "echo {X} >> {study_dir}/lowered"\n'


def noisy(project, times, top="", select=""):
    """Each X takes its time, with noise of about 1% that repeats from run to run."""
    project.write("times", "".join(f"{time}\n" for time in times))
    project.write(
        "bench.sh",
        """
        echo >> "$2/count"
        awk -v x=$1 -v n=$(wc -l < "$2/count") \\
          'NR == x { printf "{\\"time_s\\": %.9f}\\n", $1 * (1 + 0.01 * sin(n * n)) }' "$2/times"
        """,
    )
    space = f"X = {list(range(1, len(times) + 1))}"
    command_study(project, "sh {study_dir}/bench.sh {X} {study_dir}", space, top=top, extra=f"[select]\n{select}")


def test_only_a_rerun_that_could_change_the_result_reopens_it(project):
    noisy(project, [1, 1.2, 1.3, 1.4, 9])
    project.run()
    rounds = len(project.events("round_ended"))
    project.tuitune("rerun", project.out, "--filter", "X=5")
    assert (len(project.events("round_ended")), project.verdict()["kind"]) == (rounds, "winner")
    project.write("times", "1\n1.2\n1.3\n1.4\n0.5\n")
    project.tuitune("rerun", project.out, "--filter", "X=5")
    assert (project.verdict()["kind"], project.verdict()["best"]) == ("winner", 4)


def test_a_finalist_that_fails_is_a_failure(project):
    command_study(project, "echo >> runs; test {X}$(wc -l < runs) != 12 && " + reports("time_s", "{X}"), extra="")
    project.run()
    assert (project.by("X")[1]["status"], project.verdict()["best"]) == ("run_error", 1)


def test_drift_is_pointed_out(project):
    measure = "echo >> {study_dir}/count; " + reports("time_s", "$(wc -l < {study_dir}/count)")
    command_study(project, measure, top="baseline = { X = 1 }")
    assert "drifted" in project.run().stderr


def test_a_missing_cost_blocks_a_strict_choice_and_all_costs_finalize_one(project):
    measure = f"if [ {{X}} = 2 ] && [ ! -e {{study_dir}}/mended ]; then echo '{{}}'; else {reports('cost', '{X}')}; fi"
    command_study(project, measure, extra=f"[select]\nstrict = true\n{COST}")
    assert "no value for cost: #1" in project.run(status=3).stdout
    assert [project.verdict()[key] for key in ("kind", "best", "unresolved")] == ["incomplete", None, [1]]
    assert not (project.folder / "lowered").exists()
    project.write("mended", "")
    project.tuitune("rerun", project.out, "--filter", "is:unresolved")
    project.tuitune("rerun", project.out, "--filter", "X=1")
    assert (project.verdict()["kind"], project.candidates()[0]["time_s"]) == ("winner", None)
    assert (project.folder / "lowered").read_text() == "1\n"
    project.edit("study.toml", "[1, 2, 3]", "[1, 2, 3, -4]")
    project.tuitune("resume", project.out)
    assert (project.folder / "lowered").read_text() == "1\n-4\n"


def test_an_exact_objective_ties_by_the_margin_alone(project):
    command_study(project, reports("cost", "{X}"), "X = [97, 99, 100]", extra=f'[select]\ndirection = "max"\n{COST}')
    project.run()
    assert [project.verdict()[key] for key in ("kind", "best", "tied")] == ["tie", 2, [1]]
    assert (project.folder / "lowered").read_text() == "100\n"


def test_a_finalize_that_fails_fails_the_run_and_is_tried_again(project):
    command_study(project, reports("time_s", "{X}"), extra='[select]\nfinalize = "cat {study_dir}/needed"\n')
    assert "finalize failed for #0" in project.run(status=1).stderr
    project.write("needed", "")
    project.tuitune("resume", project.out)


def test_two_stages_workloads_and_the_pareto_front(project):
    measure = 'printf \'{"time_s": %s, "watts": %s}\\n\' $(( ({X} - {N}) * ({X} - {N}) + 10 )) {X}'
    command_study(project, measure, "X = [1, 2, 3, 4, 5]", top="workloads = [{ N = 2 }, { N = 4 }]")
    assert "Across workloads: X=3\n  By the sweep's one pass, it loses 10.0% on N=2" in project.run().stdout
    front = project.tuitune("show", project.out, "--filter", "N=2", "--pareto", "time", "watts").stdout
    assert [line.split()[0] for line in front.partition("Pareto front")[2].splitlines()[2:]] == ["1", "0"]
    command_study(project, reports("time_s", "{X}"), "X = [1]\nY = [7, 8]")
    second = project.root / "second"
    project.tuitune("run", project.study, "--out", second, "--from", project.out, "--filter", "N=4 X>3", "--top", 1)
    assert [row["params"] for row in project.candidates(second)] == [{"X": 4, "Y": 7}, {"X": 4, "Y": 8}]


def test_an_objective_from_the_profile_is_measured_in_each_round(project):
    c_study(project, ["", ""], QUICK + '[select]\nobjective = "cycles"\nrounds = 5\n')
    profile = "\ndef profile(call, candidate):\n    return {'cycles': np.random.default_rng().uniform(50, 150)}\n"
    project.write("harness.py", DOUBLING_HARNESS + profile)
    project.run()
    assert project.verdict()["rounds"] == 5


def test_a_duplicate_takes_the_measured_metric_and_never_races_its_original(project):
    build = "echo $(( {X} / 2 )) > {artifact}; " + reports("cost", 1)
    measure = 'n=1$(cat {artifact}); printf \'{"cost": %s, "time_s": %s}\\n\' $n $n'
    command_study(project, measure, "X = [0, 1, 2]", build, extra="[compile]\njobs = 1\n")
    project.run()
    assert [row["metrics"]["cost"] for row in project.candidates()] == [10, 10, 11]
    project.tuitune("rerun", project.out, "--filter", "X=1")
    assert (project.verdict()["kind"], project.verdict()["best"]) == ("winner", 0)
