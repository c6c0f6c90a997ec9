"""A summary is the cause, and `e` opens the user's line, in what real tools print."""

import subprocess
import sys

import pytest

from tests.kernels import DOUBLING_HARNESS, command_study
from tests.support import NO_FINALS, QUICK
from tuitune.analysis.error_location import failing_place
from tuitune.model.candidate import Failure
from tuitune.model.causes import cause_in
from tuitune.model.text import cause_of
from tuitune.ui.actions.files import _place_for

FILES = {
    "typo.c": "int f(void) { int unused; return lanes; }",
    "lacking.c": "int fast_dot(void); int main(void) { return fast_dot(); }",
    "asserts.c": '#include <assert.h>\n#include <stdio.h>\nint main() { perror("error"); assert(4 < 2); }',
    "throws.cpp": "namespace std { [[noreturn]] void __throw_length_error(const char *); }\n"
    'int main() { std::__throw_length_error("tile too long"); }',
    "links.mk": "all:\n\tgcc -Werror -o error lacking.c",
    "refuses.mk": "all:\n\t@echo tile too wide >&2; exit 1",
    "wrap.py": "import subprocess, sys\nsubprocess.run(sys.argv[1:], check=True)",
}
WRAP = f"{sys.executable} wrap.py"


def output_of(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (
            "clang -Wall -fdiagnostics-color=always -c typo.c",
            "typo.c:1:34: error: use of undeclared identifier 'lanes'",
        ),
        ("gcc lacking.c libdot.a", "cannot find libdot.a: No such file or directory"),
        ("make -f links.mk", "undefined reference to `fast_dot'"),
        ("gcc asserts.c && ./a.out; :", "asserts.c:3: main: Assertion `4 < 2' failed."),
        ("g++ throws.cpp && ./a.out; :", "'std::length_error' what():  tile too long"),
        (f"{WRAP} clang lacking.c", "undefined reference to `fast_dot'"),
        (f"{WRAP} make -f refuses.mk", "tile too wide"),
        (f"{WRAP} {sys.executable} -c 'raise KeyError(7)'", "KeyError: 7"),
        (f"{WRAP} false", "returned non-zero exit status 1."),
    ],
)
def test_the_cause_in_a_real_tools_output(tmp_path, command, cause):
    for name, text in FILES.items():
        (tmp_path / name).write_text(f"{text}\n")
    assert cause_in(output_of(command, tmp_path).decode()).endswith(cause)


@pytest.mark.parametrize("prefix", ["09:15:02 ERROR 77 [opt]: ", "2026-01-05 09:15:02,113 - opt - ERROR - ", "ERROR: "])
def test_a_banner_is_no_cause(prefix):
    lines = ["*" * 20, "An internal compiler error has occurred", "*" * 20, "", "the buffer is full", "File a bug."]
    log = "09:15:01 INFO cannot find a cache\n" + "".join(f"{prefix}{line}\n" for line in lines)
    assert cause_in(log).removeprefix("ERROR: ") == "the buffer is full"


def test_progress_figures_and_another_streams_noise_are_no_cause():
    error = "a.ir:3: error: too big"
    for progress in ("\r 10%\r 20%\r\x1b[K", "\r 45%|██  | 45/100 [00:01<00:01, 30it/s]", "max error: 0.5\n"):
        assert cause_in(f"{progress}{error}\r\n") == error
    assert cause_in("the build failed for tile 8", "ok\n" * 5000 + f"{error}\n" + "ok\n" * 5000) == error
    assert cause_in("cannot open the device", "error: none") == "cannot open the device"


def test_only_a_crashs_line_tells_causes_apart():
    for summary in (
        "Killed by SIGSEGV at k.c:{} in a call",
        "a.out: k.c:{}: f: Assertion `n' failed",
        "E: (at k.py:{})",
    ):
        assert cause_of(summary.format(41)) != cause_of(summary.format(4))
    assert cause_of("gen.c:41:3: error: 8 is too wide") == cause_of("gen.c:4:3: error: 16 is too wide")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_an_error_in_a_librarys_template_leads_to_the_users_line(tmp_path, compiler):
    (study := tmp_path / "my study").mkdir()
    (tmp_path / "library.h").write_text("template <class T> int size(T t) { return t.size; }\n")
    (study / "k.cpp").write_text(
        "#include <library.h>\nint warns() {}\n"
        "template <class T> int outer(T t) {\n return size(t);\n}\nint f() { return outer(1); }\n"
    )
    trace = output_of(f"{compiler} -I.. -fsyntax-only k.cpp", study).decode()
    assert failing_place(Failure("compile", cause_in(trace), trace), [study]) == (study / "k.cpp", 4)


def test_each_editor_gets_the_line_in_its_own_way():
    got = [" ".join(_place_for(name, "k.c", 3)) for name in ("codium", "code-insiders", "cursor.cmd", "hx", "nvim")]
    assert got == [*["--goto k.c:3"] * 3, "k.c:3", "+3 k.c"]


def test_a_log_in_the_candidates_folder_is_in_the_trace_and_can_give_the_cause(project):
    build = "mkdir tmp; echo 'x.ir:2: error: no room for '{X} >tmp/opt.log; printf '1%%\\rLowering\\n'; exit 1"
    command_study(project, "true", "X = [1]", build)
    project.run(status=1)
    error = project.by("X")[1]["error"]
    assert error["summary"] == "x.ir:2: error: no room for 1"
    assert error["trace"].startswith("Lowering\n") and error["trace"].endswith(f"tmp/opt.log --\n{error['summary']}")


def test_a_python_kernels_exception_has_its_line_and_a_wrapper_has_the_compilers_error(project):
    project.write("harness.py", DOUBLING_HARNESS)
    project.write(
        "kernel.py",
        """\
        import subprocess
        def twice(out, x, CASE):
            if CASE:
                subprocess.run(["gcc", "-c", "-xc", "-"], input=b"int x = y;", check=True, capture_output=True)
            assert len(out) == 7
        """,
    )
    project.write(
        "study.toml",
        'backend = "python"\nharness = "harness.py"\nspace = { CASE = [0, 1] }\n'
        f'python = {{ source = "kernel.py", function = "twice" }}\n{QUICK}{NO_FINALS}',
    )
    project.run(status=1)
    raised, wrapped = (row["error"] for row in project.candidates())
    assert raised["summary"] == "AssertionError: assert len(out) == 7 (at kernel.py:5)"
    assert failing_place(Failure(**raised), [project.folder]) == (project.folder / "kernel.py", 5)
    assert "undeclared" in wrapped["summary"]
