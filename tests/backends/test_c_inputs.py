"""All that a C build and its measurement read, with each compiler that is installed."""

import shutil

import pytest

from tests.backends.builds import assert_noticed, build, builds, c_kernel, outdated, settle, shell
from tests.engine.real_slots import slots_of
from tuitune.model.inputs import ABSENT, CHANGED

USES_HEADER = "#include <value.h>\nint f(void) { return VALUE; }\n"
USES_LIBRARY = "int g(void);\nint f(void) { return g(); }\n"
INCBIN = '__asm__(".section .rodata\\n.%s \\"%s\\"\\n.text");\n'


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    return request.param


def library(project, name, value):
    making = f"cc -shared -o {name} g.o" if name.endswith(".so") else f"rm -f {name}; ar rcs {name} g.o"
    (project.folder / name).parent.mkdir(exist_ok=True)
    shell(project, f"echo 'int g(void) {{ return {value}; }}' | cc -fPIC -c -x c - -o g.o; {making}")


@pytest.mark.parametrize("flags", [["-pipe"], ["-MMD"], ["-Wp,-MD,/dev/null"], ["other.c"], ["@flags"], ["-flto"]])
def test_a_header_counts_whatever_becomes_of_the_compilers_list(project, compiler, flags):
    project.write("vendor/value.h", "#define VALUE 1\n")
    project.write("other.c", "int other;\n")
    project.write("flags", "-pipe\n")
    source = "#if CASE\n#include <value.h>\n#else\n#define VALUE 0\n#endif\n"
    source += "#include <stdint.h>\nint f(void) { return VALUE; }"
    c_kernel(project, source, ["-isystem", "vendor", *flags], compiler)
    plain, including, later = builds(project, 0, 1, 2)
    assert ["vendor/value.h" in each.read for each in (plain, including, later)] == [False, True, True]
    project.write("vendor/value.h", "#define VALUE 2\n")
    assert [each.cached for each in builds(project, 0, 1, 2)] == [True, False, False]


@pytest.mark.parametrize(
    ("source", "flags", "change"),
    [
        (USES_HEADER, ["-Inew", "-Ivendor"], "mkdir new; echo '#define VALUE 2' > new/value.h"),
        (USES_HEADER, ["@flags"], "echo -O2 >> flags"),
        (USES_LIBRARY, ["-Wl,-Llib,-lmine"], "mv other.a lib/libmine.a"),
        (USES_LIBRARY, ["-L.", "-Llib", "-lmine"], "mv other.a libmine.a"),
        (USES_LIBRARY, ["-Wl,--version-script=exports"], "echo '{ global: f; local: *; };' > exports"),
        (INCBIN % ("include", "part.s"), [], "echo '.byte 2' > part.s"),
        (INCBIN % ("incbin", "part.s"), [], "echo '.byte 2' > part.s"),
    ],
)
def test_a_build_that_was_not_traced_has_all_that_the_first_one_read(project, compiler, source, flags, change):
    project.write("vendor/value.h", "#define VALUE 1\n")
    project.write("flags", "-Ivendor\n")
    project.write("exports", "{ global: *; };\n")
    project.write("part.s", ".byte 1\n")
    library(project, "lib/libmine.a", 1)
    library(project, "other.a", 2)
    c_kernel(project, source, flags, compiler)
    first, second = builds(project, 0, 1)
    assert first.read == second.read
    assert_noticed(project, lambda: shell(project, change), case=1)


@pytest.mark.parametrize(
    "looks",
    ['#if __has_include("late")\nint found;\n#endif', '__asm__(".inc" "bin \\"late\\"");'],
    ids=["header", "data"],
)
def test_what_only_some_candidates_look_for_counts_for_them(project, looks):
    if "asm" in looks:
        project.write("late", "")
    c_kernel(project, f"#if CASE\n{looks}\n#endif\n", compiler="gcc")
    builds(project, 0, 1)
    project.write("late", "1234")
    assert [each.cached for each in builds(project, 0, 1)] == [True, False]


def test_a_missing_header_is_named_for_each_candidate_that_misses_one(project, compiler):
    c_kernel(project, '#if CASE == 1\n#include "one.h"\n#elif CASE == 2\n#include "two.h"\n#endif\n', compiler=compiler)
    _, one, two = builds(project, 0, 1, 2)
    assert (one.read["one.h"], two.read["two.h"], "one.h" in two.read) == (ABSENT, ABSENT, False)


def test_only_the_first_of_like_compiles_is_traced(project):
    spy = (
        'int main(int n, char **words) { system("grep TracerPid /proc/self/status >&2"); execvp(words[1], words + 1); }'
    )
    project.write("spy.c", f"#include <stdlib.h>\n#include <unistd.h>\n{spy}")
    shell(project, "cc spy.c -o spy")
    c_kernel(project, "#ifndef CASE\n#define CASE 0\n#endif\nint f(void) { return CASE; }", compiler="./spy cc")
    settle()
    with slots_of(project) as slots:
        for case in range(3):
            slots.build(case, f"case-{case}")
    logs = [(project.out / f"candidates/case-{case}/compile.log").read_text().split() for case in range(3)]
    assert [log == ["TracerPid:", "0"] for log in logs] == [False, True, True]


def test_a_worker_does_not_go_on_with_what_it_learnt_before_an_edit(project):
    project.write("vendor/value.h", "#define VALUE 1\n")
    c_kernel(project, USES_HEADER, ["-isystem", "vendor"])
    settle()
    with slots_of(project) as slots:
        slots.build(0)
        project.write("vendor/value.h", '#define VALUE 1\n#if __has_include("more.h")\n#endif\n')
        settle()
        assert slots.build(1).read["vendor/value.h"] == CHANGED
        assert slots.build(1).read["vendor/more.h"] == ABSENT


def test_a_binary_is_called_as_the_source_that_it_was_built_from_declares(project):
    harness = (
        "def arguments(workload, rng):\n    return {'x': 3}\ndef reference(arguments):\n    return {'return': 6}\n"
    )
    project.write("harness.py", harness)
    c_kernel(project, "int f(int x) { return 2 * x; }", extra="[benchmark]\niterations = 1\n")
    project.edit("study.toml", "[space]", 'harness = "harness.py"\n[space]')
    with slots_of(project) as slots:
        assert slots.measure(0).status == "ok"
        project.write("kernel.c", "double f(double x) { return 2 * x; }")
        settle()
        slots.build(1)
        measured = slots.measure(1)
    assert (measured.status, "kernel.c" in measured.read) == ("ok", False)


def test_a_shared_library_is_an_input_of_each_measurement(project, monkeypatch):
    library(project, "lib/libmine.so", 1)
    for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(variable, str(project.folder / "lib"))
    c_kernel(project, USES_LIBRARY, ["-lmine"], extra="[benchmark]\niterations = 1\n")
    settle()
    with slots_of(project) as slots:
        measured = [slots.measure(case) for case in (0, 1)]
    before = build(project)
    library(project, "lib/libmine.so", 2)
    assert [outdated(project, each) for each in measured] == [["lib/libmine.so"]] * 2
    assert build(project).bundle == before.bundle
