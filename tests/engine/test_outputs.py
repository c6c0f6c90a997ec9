"""What jobs write in the study's folder neither outdates their results nor hides the user's edits."""

import pytest

from tests.kernels import command_study, reports
from tests.support import NO_FINALS

ONE_AT_A_TIME = "[compile]\njobs = 1\n"
TIMED = reports("time_s", "{X}")
FROM_ARTIFACT = reports("time_s", "$(cat {artifact})")


def times(project):
    return [row["time_s"] for row in project.candidates()]


def attempts(project):
    return [row["attempt"] for row in project.candidates()]


def test_a_file_that_the_benchmark_names_and_itself_writes_is_no_input(project):
    project.write("last", "")
    command_study(project, f"date +%N | tee {{study_dir}}/last >&2; {TIMED}", extra="")
    project.run()
    project.write("last", "reset")
    project.tuitune("resume", project.out)
    assert (project.verdict()["kind"], attempts(project)) == ("winner", [1, 1, 1])


def test_a_file_that_the_build_reads_and_itself_writes_is_no_input(project):
    project.write("count", "0")
    build = "n=$(cat {study_dir}/count); echo $((n + 1)) > {study_dir}/count; echo {X} > {artifact}"
    command_study(project, TIMED, compile=build, inputs=["count"], extra=ONE_AT_A_TIME)
    project.run()
    before = attempts(project)
    project.tuitune("resume", project.out)
    assert (project.verdict()["kind"], attempts(project)) == ("winner", before)


@pytest.mark.parametrize(
    ("step", "writer"),
    [
        ("touch {study_dir}/kernel.sh", "compile"),
        ("touch {study_dir}/kernel.sh", "benchmark"),
        ("sed -i s/^x=.*/x={X}/ {study_dir}/kernel.sh", "compile"),
        ("[ -e {study_dir}/kernel.sh ] || cp {study_dir}/default.sh {study_dir}/kernel.sh", "compile"),
    ],
)
def test_an_edit_is_noticed_in_a_source_that_jobs_write_too(project, step, writer):
    source = "default.sh" if "default" in step else "kernel.sh"
    project.write(source, "x=0\necho $(( 10 + $1 ))\n")
    steps = {"compile": "sh {study_dir}/kernel.sh {X} > {artifact}", "benchmark": FROM_ARTIFACT}
    steps[writer] = f"{step}; {steps[writer]}"
    command_study(
        project, steps["benchmark"], compile=steps["compile"], inputs=[source], extra=ONE_AT_A_TIME + NO_FINALS
    )
    project.run()
    project.edit("kernel.sh", "10 +", "10 -")
    project.tuitune("resume", project.out)
    assert times(project) == [9, 8, 7]


@pytest.mark.parametrize(
    ("measure", "finalize"),
    [("touch {study_dir}/$(date +%N).log", "true"), ("true", "echo {X} > {study_dir}/selected")],
)
def test_new_files_that_a_glob_matches_end_no_run_and_outdate_no_row(project, measure, finalize):
    command_study(project, f"{measure}; {TIMED}", inputs=["**"], extra=f"[select]\nfinalize = '{finalize}'\n")
    project.run()
    jobs = len(project.events("started"))
    project.tuitune("resume", project.out)
    assert (project.verdict()["kind"], len(project.events("started"))) == ("winner", jobs)


def test_data_that_a_harness_once_made_counts_when_the_user_replaces_it(project):
    project.write("kernel.py", "def first(x, WAY):\n    return x[0] if WAY == 'reads' else 1.0\n")
    project.write(
        "harness.py",
        """
        import os
        import numpy as np

        def arguments(workload, rng):
            if not os.path.exists("data.txt"):
                np.savetxt("data.txt", np.ones(4))
            return {"x": np.loadtxt("data.txt")}

        def reference(arguments):
            return {"return": arguments["x"][0]}
        """,
    )
    study = 'backend = "python"\nharness = "harness.py"\nspace = { WAY = ["reads", "guesses"] }\n'
    project.write("study.toml", f'{study}python = {{ source = "kernel.py", function = "first" }}\n{NO_FINALS}')
    project.run()
    assert project.statuses() == {"ok": 2}
    project.write("data.txt", "2\n2\n2\n2\n")
    project.tuitune("resume", project.out)
    assert project.by("WAY")["guesses"]["status"] == "wrong"
