"""Whatever a candidate prints or leaves behind costs at most its own row."""

import os

import pytest

from tests.kernels import command_study, reports
from tests.support import NO_FINALS
from tuitune.trees import remove_tree

TIMED = reports("time_s", "{X}")
DEEP = "$(printf 'd/%.0s' $(seq 1100))"
ODD_TREES = [
    f"mkdir -p {DEEP} && touch {DEEP}file",
    f"mkdir -p {DEEP}{DEEP}{DEEP}; exit 1",
    f'mkdir -p "$TMPDIR"/{DEEP}',
    "mkfifo .built.json compile.log benchmark.log finals.log pipe",
    "mkfifo .built.json; ln -s /dev/zero compile.log; exit 1",
    "mkdir -p .built.json/a benchmark.log/a",
    "ln -s loop loop; ln -s .. up; ln -s /dev/zero zero; ln -s nowhere dangling",
    "touch \"$(printf '\\\\377\\\\n*')\"",
    "mkdir -p shut/in; touch shut/in/file secret; chmod 0 shut secret",
    "chmod 500 .",
    "chmod 0 .",
    'rm -r "$PWD"',
    'rm -r "$PWD"; touch "$PWD"',
    "truncate -s 1T holes",
]


def test_odd_trees_are_rows(project):
    cases = "".join(f"{number}) {script};;\n" for number, script in enumerate(ODD_TREES, start=2))
    project.write("build.sh", f"echo $1 > $2\ncase $1 in\n{cases}esac\necho built >&2\n".replace("> $2", '> "$2"'))
    space = f"X = {{ min = 1, max = {len(ODD_TREES) + 2} }}"
    command_study(project, f"echo timed >&2; {TIMED}", space, "sh {study_dir}/build.sh {X} {artifact}", extra="")
    project.env["TMPDIR"] = str(scratch := project.root / "scratch")
    scratch.mkdir()
    try:
        project.run()
        project.tuitune("rerun", project.out, "--filter", "X>0")
        rows = project.by("X")
        assert project.verdict()["best"] == rows[1]["id"]
        assert rows[len(ODD_TREES) + 2]["status"] == "ok"
        assert not list(scratch.iterdir())
        project.tuitune("cache", "--clear")
    finally:
        remove_tree(project.root)
    assert not project.root.exists()


def test_removing_a_tree_follows_no_link(tmp_path):
    (kept := tmp_path / "kept").mkdir()
    (kept / "file").touch()
    (tmp_path / "tree").mkdir()
    for link in (tmp_path / "link", tmp_path / "tree" / "link"):
        link.symlink_to(kept)
    for name in ("link", "tree", "missing"):
        remove_tree(tmp_path / name)
    assert (os.listdir(tmp_path), os.listdir(kept)) == (["kept"], ["file"])  # noqa: PTH208


def test_alarming_words_are_rows(project):
    words = "No space left on device; Disk quota exceeded; Read-only file system; File too large; SIGXFSZ"
    fails = f"{{ echo '{words}' >&2; exit 1; }}"
    command_study(project, f"[ {{X}} != 2 ] || {fails}; {TIMED}", compile=f"[ {{X}} != 3 ] || {fails}")
    project.run()
    assert project.statuses() == {"ok": 1, "run_error": 1, "compile_error": 1}


def test_times_that_no_call_can_take_are_failures(project):
    times = ["1.7976931348623157e308,1.7976931348623157e308", "1,1e200,1", "5e-324", "1" + "0" * 400, "1.8e19", "2,2"]
    cases = "".join(f"{number}) t={each};; " for number, each in enumerate(times))
    command_study(
        project, f"case {{X}} in {cases} esac; {reports('times_s', '[$t]')}", "X = [0, 1, 2, 3, 4, 5]", extra=""
    )
    project.run()
    assert project.statuses() == {"run_error": 5, "ok": 1}
    assert project.verdict()["best"] == project.by("X")[5]["id"]


@pytest.mark.parametrize("direction", ["min", "max"])
@pytest.mark.parametrize("scores", ["1e-99 1 2 1e99 1.7976931348623157e308", "-1e99 0 5e-324 1e99 -1.7e308"])
def test_an_objective_of_any_size_is_ranked(project, direction, scores):
    benchmark = f"set -- {scores}; shift {{X}}; {reports('score', '$1')}"
    select = f'[select]\nobjective = "score"\ndirection = "{direction}"\n'
    baseline, best = (3, 0) if direction == "min" else (0, 3)
    command_study(project, benchmark, "X = [0, 1, 2, 3, 4]", extra=select, top=f"baseline = {{ X = {baseline} }}")
    said = [project.run(), project.tuitune("show", project.out), project.tuitune("compare", project.out, project.out)]
    said += [project.tuitune("export", project.out, "--format", each) for each in ("json", "markdown")]
    assert not [each.stderr for each in said if "Warning" in each.stderr]
    assert (project.verdict()["kind"], project.verdict()["best"]) == ("winner", project.by("X")[best]["id"])


@pytest.mark.parametrize(
    ("values", "spelling"), [("{ min = 1, max = 4 }", "2.0"), ("[1, 2, 3, 4]", '"2"'), ("[1.0, 2.0, 3.0, 4.0]", "2")]
)
def test_a_baseline_in_another_spelling_is_the_listed_point(project, values, spelling):
    extra = f'{NO_FINALS}[search]\nstrategy = "model"\n'
    top = f"baseline = {{ X = {spelling}, Y = true }}"
    command_study(project, TIMED, f"X = {values}\nY = [1, 2, 3]", extra=extra, top=top)
    project.run("--budget", 7)
    project.tuitune("resume", project.out, "--budget", 20)
    assert project.statuses() == {"ok": 12}
    assert len({tuple(map(type, row["params"].values())) for row in project.candidates()}) == 1
