"""A source that defines a tuned parameter itself."""

import shutil

import pytest

from tests.backends.builds import build, builds, c_kernel, shell_study
from tests.backends.studies import needs
from tuitune.model.errors import RunError

BODY = "int f(void) { return CASE; }\n"
OVERRIDES = [
    ("#define CASE 1\n", []),
    ("#define CASE 1\n", ["-w"]),
    ("#define CASE 1\n", ["-Werror"]),
    ("#undef CASE\n# /* mine */ define \\\n CASE 1\n", []),
    ("#undef CASE\n#ifndef CASE\n#define CASE 1\n#endif\n", []),
    ('#include "tuned.h"\n', []),
    ("#if CASE > 1\n#undef CASE\n#define CASE 1\n#endif\n", []),
]
HARMLESS = [
    "#ifndef CASE\n#define CASE 1\n#endif\n",
    "#ifndef CASE\n#define OTHER 2\n#define CASE 1\n#endif\n",
    "// #define CASE 1\n#if 0\n#define CASE 1\n#endif\n#define CASES 3\n",
]


def cuda_kernel(project, source, flags=()):
    project.write("kernel.cu", source + "__global__ void f(int *out) { *out = CASE; }\n")
    options = f'source = "kernel.cu"\nfunction = "f"\ngrid = [1]\nblock = [1]\narch = "sm_80"\nflags = {list(flags)}'
    project.write("study.toml", f'backend = "cuda"\n[space]\nCASE = [0, 2]\n[cuda]\n{options}\n')


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(("source", "flags"), [*OVERRIDES, ("", ["-DCASE=1"]), (HARMLESS[0], ["@flags"])])
def test_in_c_an_override_stops_the_run_by_name(project, compiler, source, flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    project.write("tuned.h", "\n#undef CASE\n#define CASE 1\n")
    project.write("flags", "-UCASE\n")
    c_kernel(project, source + BODY, flags, compiler)
    place = "tuned.h, line 3, " if "tuned.h" in source else ""
    with pytest.raises(RunError, match=f"{place}.*the tuned parameter CASE"):
        builds(project, 0, 2)


@pytest.mark.parametrize("source", HARMLESS)
def test_in_c_a_default_is_no_override(project, source):
    c_kernel(project, source + BODY + "#undef CASE\n" * ("OTHER" in source))
    first, second = builds(project, 0, 2)
    assert (first.status, second.status, first.bundle != second.bundle) == ("ok", "ok", True)


def test_a_command_whose_compiler_says_so_stops_the_run_each_time(project):
    project.write("main.c", "#define CASE 1\n#define OTHER 1\n" + BODY)
    shell_study(project, "cc -c -DOTHER=2 {study_dir}/main.c -o {artifact}")
    assert build(project).status == "ok"
    project.edit("study.toml", "-DOTHER=2", "-DCASE={CASE} -fdiagnostics-color=always")
    for _ in range(2):
        with pytest.raises(RunError, match="the tuned parameter CASE"):
            build(project)


@needs(program="nvcc")
@pytest.mark.parametrize(
    ("source", "flags"), [OVERRIDES[1], OVERRIDES[5], (OVERRIDES[0][0], ["-Xcompiler", "-Werror"])]
)
def test_in_cuda_an_override_stops_the_run_by_name(project, source, flags):
    project.write("tuned.h", "#undef CASE\n#define CASE 1\n")
    cuda_kernel(project, source, flags)
    with pytest.raises(RunError, match="the tuned parameter CASE"):
        build(project)


@needs(program="nvcc")
def test_in_cuda_a_default_is_no_override(project):
    cuda_kernel(project, HARMLESS[1])
    assert build(project).status == "ok"
