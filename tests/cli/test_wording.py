"""What `compare` and a run that only compiles say."""

from tests.kernels import command_study, reports


def test_compare_shows_settings_as_values_and_a_rates_fall_as_a_fall(project):
    runs = []
    for rate, token, margin in ((200, "first-secret", ""), (150, "second-secret", "margin = 0.05")):
        extra = (
            f'[benchmark]\nenv = {{ TOKEN = "{token}", SAME = 1 }}\n[select]\nobjective = "gb_s"\ndirection = "max"\n'
        )
        command_study(project, reports("gb_s", rate), "X = [1]", extra=extra + margin)
        runs.append(project.root / str(rate))
        project.tuitune("run", project.study, "--out", runs[-1])
    said = project.tuitune("compare", *runs, "--fail-over", 30).stdout
    assert "200 → 150 (-25%)" in said and "25.0% worse" in said
    assert "select.margin: 0.02 → 0.05" in said and "command.benchmark: " in said
    assert "benchmark.env.TOKEN: a hidden value" in said and "SAME" not in said
    assert "-secret" not in said + (runs[0] / "events.jsonl").read_text()
    project.tuitune("compare", *runs, "--fail-over", 20, status=1)


def test_a_run_that_compiled_all_it_was_to_reads_as_no_failure(project):
    command_study(project, "cat {artifact}", "X = [1, 2]", reports("time_s", "{X}") + " > {artifact}")
    for said in (project.run("--compile-only").stdout, project.tuitune("show", project.out).stdout):
        assert "not measured yet" in said and "resume" in said
        assert not any(word in said.lower() for word in ("interrupted", "no valid", "unresolved"))
    assert "not measured" not in project.tuitune("resume", project.out).stdout
