"""Each of the sample runs shows what it is there for, and says nothing of the machine that made it."""

import json
import re

from tests.support import REPOSITORY

SAMPLES = REPOSITORY / "sample_runs"
NAMES = {"cuda-matmul", "demo", "gemm-night-1", "gemm-night-2", "gemm-shapes", "own-script"}
# A slash that starts a word, with a second one after a name: `/tmp/x`, but not `a / b` or `/* comment */`.
ABSOLUTE_PATH = re.compile(r"""(?:^|[\s"'=:,(\[]|\\n|-[IL])/[\w.-]+/[\w.-]*""")


def contents():
    """Of every file of the samples, hidden ones too."""
    return {path: path.read_text("utf-8") for name in NAMES for path in (SAMPLES / name).rglob("*") if path.is_file()}


def printed(project, command, name, *arguments):
    """Also checks that the command leaves the samples as they were."""
    before = contents()
    text = project.tuitune(command, SAMPLES / name, *arguments).stdout
    assert contents() == before
    return text


def test_the_list_has_only_the_samples_and_shows_what_changed_overnight(project):
    lines = {line.split()[0].rpartition("/")[2]: line for line in printed(project, "show", ".").splitlines()[1:]}
    assert lines.keys() == NAMES
    assert re.search(r"\+8 failing, [\d,]+% slower", lines["gemm-night-2"])
    assert all("first run" in lines[name] for name in ("demo", "gemm-night-1", "gemm-shapes"))


def test_the_second_night_has_crashes_at_a_source_line(project):
    shown = printed(project, "show", "gemm-night-2")
    line = int(re.search(r"8 × run_error: Killed by SIGSEGV at kernel\.c:(\d+)", shown)[1])
    assert "a[row * k + step]" in (SAMPLES / "gemm-night-2/study/kernel.c").read_text().splitlines()[line - 1]
    assert "M % TILE_M != 0" in shown


def test_the_demo_has_compile_errors_and_wrong_answers(project):
    shown = printed(project, "show", "demo")
    assert "4 × compile_error: kernel.c:" in shown
    assert "8 × wrong" in shown


def test_explain_needs_no_binary(project):
    for name, *rows in (["demo"], ["gemm-night-1", 3, 5], ["gemm-night-2"]):
        explained = printed(project, "explain", name, *rows)
        assert "code_bytes" in explained
        assert "Hot loops" in explained
        assert "binary is gone" not in explained


def test_the_shapes_need_several_configurations(project):
    assert re.search(r"[2-4] configurations for 20 workloads", printed(project, "dispatch", "gemm-shapes"))


def test_the_gpu_builds_have_their_failures_and_figures(project):
    shown = printed(project, "show", "cuda-matmul")
    assert "uses too much shared data" in shown
    assert "Too many threads" in shown
    built = [row for row in project.candidates(SAMPLES / "cuda-matmul") if row["status"] == "compiled"]
    assert built
    assert all(row["metrics"]["registers"] > 0 for row in built)


def test_the_scripts_failures_come_from_its_logs(project):
    shown = printed(project, "show", "own-script")
    assert re.search(r"compile_error: bench\.c:\d+:\d+: error", shown)
    assert "unconfirmed: #" in shown


def test_the_samples_name_no_path_host_or_address():
    for path, text in contents().items():
        assert not ABSOLUTE_PATH.findall(text), path
        assert not re.findall(r"://|\broot\b|\w@\w+\.\w", text), path
        assert set(re.findall(r'"host": ?"([^"]+)"', text)) <= {"sample-host"}, path
        if path.name == "run.json":
            assert "study_inode" not in json.loads(text), path


def test_the_samples_are_small():
    assert sum(path.stat().st_size for path in contents()) < 1_500_000
