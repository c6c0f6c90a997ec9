"""A project with its own Makefile or CMake files: `command.project`, `tuitune-build`, `init make` and `init cmake`."""

import shutil
import subprocess

import pytest

from tests.study.test_mistakes import plan_of
from tests.support import NO_FINALS
from tuitune.examples import copy_example
from tuitune.examples.own_project import study_for
from tuitune.model.errors import StudyError

# It notes each source that it really compiles.
COMPILER = """#!/bin/sh
case " $* " in
    *" -E "* | *" -### "*) ;;
    *" -c "*) for word; do case $word in *src/*.c) echo "${word##*/}";; esac; done >> "$LOG";;
esac
exec %s "$@"
"""
NO_PROFILES = "[profile]\nuse = []\n"
ONE_AT_A_TIME = f"[compile]\njobs = 1\n{NO_FINALS}{NO_PROFILES}"


def contents_of(folder):
    return {path: (path.is_file() and path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*")}


def count_compiles(project, compiler="cc"):
    """Returns a function that gives the sources that were compiled since it was last called."""
    log, wrapper = project.root / "compiled", project.root.parent / "noting-cc"
    wrapper.write_text(COMPILER % compiler)
    wrapper.chmod(0o755)
    project.env |= {"CC": str(wrapper), "LOG": str(log)}

    def since():
        names = sorted(log.read_text().split()) if log.exists() else []
        log.write_text("")
        return names

    return since


@pytest.mark.parametrize("system", ["make", "cmake"])
def test_the_example_is_built_aside_and_shares_its_objects(project, system):
    project.tuitune("init", system, project.folder)
    sources, compiled = project.folder / "project", count_compiles(project)
    project.write("project/docs/README.md", "")
    small = (
        "--set",
        'space.LEVEL=[["-O2"]]',
        "--set",
        "space.BLOCK=[8, 16]",
        "--set",
        "select.finalists=0",
        "--set",
        "profile.use=[]",
    )
    before = contents_of(sources)
    project.run(*small, "--compile-jobs", 1)
    assert [(row["status"], row["checked"], row["duplicate_of"]) for row in project.candidates()] == [
        ("ok", True, None)
    ] * 4
    assert compiled() == ["bench.c", "transpose.c", "transpose.c"]
    assert contents_of(sources) == before

    project.write("project/docs/README.md", "No build reads this.")
    project.tuitune("run", project.study, "--out", project.root / "again", *small)
    assert all(row["cached"] for row in project.candidates(project.root / "again"))

    project.edit("project/src/transpose.h", "void", "#if BLOCK == 16\n#define BLOCK_IS_16\n#endif\nvoid")
    project.edit(
        "project/src/transpose.c", "    for (int top", "#ifdef BLOCK_IS_16\n    return;\n#endif\n    for (int top"
    )
    project.tuitune("resume", project.out)
    assert [row["status"] for row in project.candidates()] == ["ok", "wrong"] * 2


def own_project(project, files, compile_line, space):
    for name, text in files.items():
        project.write(f"../checkout/{name}", text)
    command = f'[command]\nproject = "../checkout"\ncompile = "{compile_line}"\nbenchmark = "{{artifact}}"\n'
    project.write("study.toml", f'backend = "command"\n[space]\n{space}\n{command}{ONE_AT_A_TIME}')
    return project.root / "checkout"


MAIN = '#include <stdio.h>\nint value(void);\nint main(void) { printf("{\\"time_s\\": %d}\\n", value()); }\n'


def times_in(project):
    return [row["time_s"] for row in project.candidates()]


def test_what_the_user_has_built_and_installed_is_not_what_is_measured(project):
    installed = project.root.parent / "installed"
    makefile = (
        "CFLAGS = -fPIC -MMD\nCFLAGS += -Iinclude\n"
        f"bench: src/main.o libvalue.so\n\t$(CC) -Wl,-rpath,{installed} src/main.o -L. -lvalue -o $@\n"
        "\tcat src/main.d\n"
        "libvalue.so: $(patsubst %.c,%.o,$(wildcard lib/*.c))\n\t$(CC) -shared $^ -o $@\n"
    )
    value = (
        '#include "base.h"\n#ifndef N\n#define N 0\n#endif\nint more;\nint value(void) { return BASE + N + more; }\n'
    )
    files = {"Makefile": makefile, "src/main.c": MAIN, "lib/value.c": value, "v1/base.h": "#define BASE 10\n"}
    checkout = own_project(project, files, "tuitune-build make bench {artifact} -DN={N}", "N = [1, 2]")
    (checkout / "include").symlink_to(checkout / "v1")
    subprocess.run(["make", "-s"], cwd=checkout, check=True, capture_output=True)
    installed.mkdir()
    shutil.copy(checkout / "libvalue.so", installed)
    project.env["LD_LIBRARY_PATH"] = str(installed)
    project.run()
    assert times_in(project) == [11, 12]

    project.write("../checkout/v2/base.h", "#define BASE 20\n")
    (checkout / "include").unlink()
    (checkout / "include").symlink_to("v2")
    project.tuitune("resume", project.out)
    assert times_in(project) == [21, 22]

    project.write(
        "../checkout/lib/new.c", "extern int more;\n__attribute__((constructor)) void set() { more = 100; }\n"
    )
    project.tuitune("resume", project.out)
    assert times_in(project) == [121, 122]


@pytest.mark.parametrize(
    ("compiler", "source"),
    [
        # Its preprocessor leaves the macro in the pragma.
        ("clang", "#pragma pack(N)\nstruct s { char a; long b; };\nint value(void) { return sizeof(struct s) - 8; }"),
        (
            "cc",
            'asm(".data\\nheld: .incbin \\"n.bin\\"\\n.text");\nextern char held[];\nint value(void) { return *held; }',
        ),
    ],
)
def test_an_object_is_not_shared_where_the_preprocessed_source_is_not_all(project, compiler, source):
    makefile = f"CC = {compiler}\nbench: main.o value.o\n\t$(CC) $^ -o $@\n"
    files = {"Makefile": makefile, "main.c": MAIN, "value.c": source}
    own_project(
        project, files, "printf \\\\\\\\00{N} > n.bin; tuitune-build make bench {artifact} -DN={N}", "N = [1, 2]"
    )
    project.run()
    assert times_in(project) == [1, 2]


@pytest.mark.parametrize(
    ("recipe", "program", "words"),
    [
        ("$(CC) main.c -o $@", "bnech", "make made no 'bnech'. The programs that it made are: bench"),
        ("cc main.c -o $@", "bench", "no flag reached a compiler. A Makefile has to call it as $(CC)"),
    ],
)
def test_a_build_that_cannot_be_tuned_says_why(project, recipe, program, words):
    files = {"Makefile": f"bench:\n\t{recipe}\n", "main.c": "int main(void) {}"}
    own_project(project, files, f"tuitune-build make {program} {{artifact}} -DN={{N}}", "N = [1]")
    assert words in project.tuitune("check", project.study, status=1).stdout


def test_init_writes_a_study_for_a_project_that_is_there(project):
    copy_example("make", project.root / "mine")
    checkout = project.root / "mine/project"
    assert "the program 'bench'" in project.tuitune("init", "make", checkout).stdout
    assert ", checked" in project.tuitune("check", checkout).stdout
    assert "has no CMakeLists.txt" in project.tuitune("init", "cmake", "other", "--project", checkout, status=2).stderr
    assert "for make and cmake" in project.tuitune("init", "c", "other", "--project", checkout, status=2).stderr
    project.write("../lib/build/cmake/CMakeLists.txt", "add_executable(unit_test a.c)\nADD_EXECUTABLE( tool b.c)")
    text, _ = study_for("cmake", project.root / "lib", project.folder)
    assert "cmake tool {artifact} {LEVEL...} {TARGET...} {UNROLL...} -- -S build/cmake" in text
    assert plan_of(project, text).backend.options.project == "../lib"


@pytest.mark.parametrize(
    ("top", "inner", "arguments"),
    [
        ("add_subdirectory(programs)", "if(TESTS AND UNIX)\n BENCH\nendif()", " -- -DTESTS=ON"),
        ("if (TOOLS)\n add_subdirectory(programs)\nendif ()", "IF(TESTS)\nBENCH\nENDIF()", " -- -DTOOLS=ON -DTESTS=ON"),
        ("if(TOOLS)\nendif()\nadd_subdirectory(programs)", "if(SHARED)\nBENCH\nendif()", ""),
        ("add_subdirectory(programs)", "if(NOT TESTS)\nBENCH\nendif()", ""),
        ("add_subdirectory(programs)", "if(TESTS)\nBENCH\nelse()\nBENCH\nendif()", ""),
    ],
)
def test_init_turns_on_the_cmake_options_that_the_benchmark_needs(project, top, inner, arguments):
    options = 'option(TESTS "Build the tests (slow)" OFF)\noption(TOOLS "Tools")\noption(SHARED "Shared" ON)\n'
    project.write("../lib/CMakeLists.txt", options + top)
    project.write("../lib/programs/CMakeLists.txt", inner.replace("BENCH", "add_executable(bench b.c)"))
    text, _ = study_for("cmake", project.root / "lib", project.folder)
    assert f'cmake bench {{artifact}} {{LEVEL...}} {{TARGET...}} {{UNROLL...}}{arguments}"' in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ('project = "scr"\ncompile = "make"', "'command.project': no such folder: 'scr'"),
        ('project = "."', "in which 'command.compile' runs, and that is missing"),
        ('compile = "tuitune-build make a {artifact}"', "tuitune-build needs 'command.project'"),
    ],
)
def test_mistakes_in_the_study(project, options, words):
    with pytest.raises(StudyError, match=words):
        plan_of(project, f'backend = "command"\n[space]\nA = [1]\n[command]\nbenchmark = "true"\n{options}')


def test_plain_make_does_not_keep_the_users_own_objects(project):
    project.write("own/main.c", '#include <stdio.h>\nint main() { printf("{\\"time_s\\": %d}\\n", 9 - T); }\n')
    project.write("own/Makefile", "main: main.o\n")
    subprocess.run(["make", "CFLAGS=-DT=1"], cwd=project.folder / "own", check=True, capture_output=True)
    project.write(
        "study.toml",
        'backend = "command"\n[space]\nT = [1, 5]\n[command]\nproject = "own"\nbenchmark = "{artifact}"\n'
        'compile = "make CFLAGS=-DT={T} && cp main {artifact}"\n',
    )
    project.run()
    assert project.tuitune("best", project.out).stdout == "-DT=5\n"
