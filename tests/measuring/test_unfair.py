"""Candidates that would win through a careless mistake, and honest ones that look like them."""

import pytest

from tests.measuring.unfair_studies import BENCH, STUDIES, c, command, python
from tests.support import NO_FINALS, QUICK

# These are right, and are charged for all their work. No machine does it in less, and a slow one changes nothing.
LEAST_TIME_S = {
    "returns_a_generator": 5e-6,
    "skips_what_looks_done": 2e-6,
    "returns_a_lazy_array": 5e-6,
    "leaves_its_work_in_the_background": 0.05,
    "finds_its_output_up_to_date": 0.04,
    # What its rival left in the file.
    "prints_a_stale_result_file": 0.02,
}


def run(project, files, keys=QUICK + NO_FINALS):
    for name, text in files.items():
        project.write(name, text + (keys if name == "study.toml" else "\n"))
    project.run()
    return project.by("UNFAIR")


@pytest.mark.parametrize("name", STUDIES)
def test_a_careless_candidate_gains_nothing(project, name):
    rows = run(project, STUDIES[name])
    assert rows[0]["status"] == "ok"
    if name in LEAST_TIME_S:
        assert rows[1]["time_s"] >= LEAST_TIME_S[name]
    else:
        assert rows[1]["status"] in ("wrong", "run_error")


@pytest.mark.parametrize(
    ("unfair", "arguments"),
    [
        ("y[0] = powf(x, power);", "y=np.full(2, np.nan), x=3.0, power=1.0"),
        ("y[0] = x, y[1] = 0;", "y=np.zeros(2), x=3.0, power=1 + rng.random()"),
    ],
)
def test_a_harness_without_special_values_shows_who_counts_on_them(project, unfair, arguments):
    honest = "y[0] = pow(x, power), y[1] = 0;"
    source = f"void kernel(double *y, double x, double power) {{ if (UNFAIR) {{ {unfair} }} else {honest} }}"
    rows = run(project, c(source, arguments, "{'y': np.array([a['x'] ** a['power'], 0])}"))
    assert [rows[0]["status"], rows[1]["status"]] == ["ok", "wrong"]


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        ("return x.T", "a['x'].T"),
        ("out[:] = x.T; return out", "a['x'].T.copy()"),
        ("return x.copy().T", "a['x'].T.copy()"),
    ],
)
def test_a_view_may_be_returned_unless_it_spares_a_copy(project, body, reference):
    arguments = "x=rng.random((4, 4)), out=np.zeros((4, 4))"
    rows = run(project, python(f"def kernel(x, out, UNFAIR): {body}", arguments, f"{{'return': {reference}}}"))
    assert [row["status"] for row in rows.values()] == ["ok", "ok"]


@pytest.mark.parametrize(
    "benchmark",
    [
        "yes | head -1 | tee log",
        r"""echo 'a\nb' {1,2} | tee log; sh -c "echo 'a\nb' \{1,2\}" > expected; cmp log expected""",
        "setsid sleep 1000 &",
        "sleep 1000 & kill $!",
    ],
)
def test_an_honest_pipe_or_server_passes(project, benchmark):
    assert [row["status"] for row in run(project, command(benchmark, "")).values()] == ["ok", "ok"]


def test_work_that_outlasts_its_command_for_long_is_a_failure(project):
    rows = run(project, command(BENCH, "[ $1 = 0 ] || { sleep 1000 & }"))
    assert rows[0]["status"] == "ok"
    assert "left a process running" in rows[1]["error"]["summary"]


@pytest.mark.parametrize(("reset", "finds_it"), [('"auto"', False), ("false", True)])
def test_a_command_finds_what_it_made_only_on_request_in_the_finals_too(project, reset, finds_it):
    script = "[ -e made ] && echo found >> $1 || echo missed >> $1\nmkdir -p made/deep"
    files = command("sh {study_dir}/bench.sh {study_dir}/../seen{UNFAIR}", script)
    run(project, files, f"{QUICK}reset = {reset}\n[select]\nrounds = 2\n")
    seen = (project.root / "seen0").read_text().split()
    # Each job is one untimed run, and three timed ones.
    timed = {word for place, word in enumerate(seen) if place % 4}
    assert len(seen) > 4
    assert timed == {"found" if finds_it else "missed"}
