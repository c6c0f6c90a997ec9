"""Flags as parameters, `{NAME...}`, what `best` prints of them, and `--set`."""

import json
import shlex
import subprocess

import pytest

from tests.study.test_mistakes import plan_of
from tests.support import NO_FINALS, QUICK
from tuitune.backends.flags import fill_flags, tuned_flags
from tuitune.model.errors import StudyError
from tuitune.study.changes import apply_changes
from tuitune.study.document import load_study
from tuitune.study.shell import CommandTemplate

KERNEL = """
#ifdef EXTRA
#error words are no definition
#endif
int f(void) {
    int pair[] = {SHAPE}, seen = pair[0] * 1000 + pair[1] * 100;
#ifdef __NO_MATH_ERRNO__
    seen += 10;
#endif
#ifdef __OPTIMIZE__
    seen += 1;
#endif
    return seen;
}
"""
C_STUDY = f"""
backend = "c"
harness = "harness.py"
[space]
SHAPE = [[2, 4]]
LEVEL = [0, 2]
EXTRA = [[], ["-fno-math-errno", "-include", "extra.h"]]
[c]
source = "kernel.c"
function = "f"
flags = ["-Wall", "-O${{LEVEL}}", "--param", "max-unroll-times=${{SHAPE[1]}}", "${{EXTRA}}"]
{QUICK}{NO_FINALS}"""


def test_flags_reach_the_compiler_and_what_best_prints_builds_the_same(project):
    project.write("kernel.c", KERNEL)
    project.write("extra.h", "")
    project.write("harness.py", 'arguments = lambda *_: {}\nreference = lambda _: {"return": 2411}\n')
    project.write("study.toml", C_STUDY)
    project.run()
    assert [row["status"] for row in project.candidates()] == ["wrong", "wrong", "wrong", "ok"]
    printed = project.tuitune("best", project.out).stdout
    assert printed == "-DSHAPE=2,4 -DLEVEL=2 -O2 --param max-unroll-times=4 -fno-math-errno -include extra.h\n"
    project.write("main.c", '#include "kernel.c"\nint main(void) { return f() != 2411; }\n')
    subprocess.run(f"cc {printed.strip()} main.c -o ../main && ../main", shell=True, cwd=project.folder, check=True)
    header = project.tuitune("best", project.out, "--format", "header").stdout
    assert header.endswith("-fno-math-errno -include extra.h */\n#define SHAPE 2,4\n#define LEVEL 2\n")
    # Only the candidates with that flag have read the file.
    project.write("extra.h", "#error edited\n")
    project.tuitune("resume", project.out, status=1)
    rows = [(row["status"], row["attempt"]) for row in project.candidates()]
    assert rows == [("wrong", 1), ("compile_error", 2)] * 2


def test_a_file_that_only_the_linker_reads_for_some_flags_is_an_input(project):
    project.write("kernel.c", "int f(void) { return 1; }\n")
    project.write("script.map", "{ global: f; local: *; };\n")
    space = '[space]\nLINK = [[], ["-Wl,--version-script=script.map"]]\n'
    options = '[c]\nsource = "kernel.c"\nfunction = "f"\nflags = ["${LINK}"]\n[compile]\njobs = 1\n'
    project.write("study.toml", f'backend = "c"\n{space}{options}{QUICK}{NO_FINALS}')
    project.run()
    project.write("script.map", "{ local: *; };\n")
    project.tuitune("resume", project.out)
    assert [row["status"] for row in project.candidates()] == ["ok", "run_error"]


def test_filling_and_choosing_flags():
    flags = ["-g", "${A}", "-mllvm", "-x=${B}", "${['-p', '-q'] if B else []}", "-n${N}", "${''}"]
    assert fill_flags(flags, {"A": (), "B": 1, "N": 2}) == ["-g", "-mllvm", "-x=1", "-p", "-q", "-n2"]
    assert tuned_flags(flags, ["A", "B"]) == flags[1:5]


@pytest.mark.parametrize("words", [(), ("-a",), ("-a", "b c", "$(touch x)", "'", '"', "*", "A=1", "if", "7")])
def test_a_list_becomes_its_words_whatever_they_hold(tmp_path, words):
    def printed(command):
        filled = CommandTemplate(command, ["W"], "").expand({"W": words})
        return subprocess.run(["sh", "-ec", filled], cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    expected = "".join(f"<{word}>" for word in ("first", *words))
    assert printed("printf '<%s>' first {W...}") == expected
    assert printed("printf %s \"$(printf '<%s>' first {W...})\"") == expected
    assert printed("sh -c \"printf '<%s>' first {W...}\"") == expected
    assert shlex.split(printed('printf %s "{W...}"')) == list(words)
    assert not list(tmp_path.iterdir())


COMMAND_STUDY = f"""
backend = "command"
[space]
WORDS = [[], ["-a", "-b"]]
N = [1]
[command]
compile = "set -- {{WORDS...}}; echo $# > {{artifact}}"
benchmark = '''echo "{{\\"time_s\\": $((10 - $(cat {{artifact}}) + {{N}}))}}"'''
{NO_FINALS}"""


def test_set_changes_any_key_and_lasts(project):
    project.write("study.toml", COMMAND_STUDY)
    project.run(
        "--set", "space.N=[5, 7]", "--set", "name=other", "--set", "search.budget=3", "--set", "search.strategy=grid"
    )
    assert [row["time_s"] for row in project.candidates()] == [15, 17, 13]
    assert project.tuitune("best", project.out).stdout == "-DN=5 -a -b\n"
    assert json.loads(project.tuitune("best", project.out, "--format", "json").stdout)["WORDS"] == ["-a", "-b"]
    assert project.study.read_text() == COMMAND_STUDY
    project.tuitune("resume", project.out, "--set", "search.budgte=", "--set", "search.seed=x", status=2)
    project.study.unlink()
    resumed = project.tuitune("resume", project.out, "--set", "search.budget=")
    assert "space.N, name, search.budget, search.strategy." in resumed.stderr
    assert [(row["time_s"], row["attempt"]) for row in project.candidates()] == [(15, 1), (17, 1), (13, 1), (15, 1)]


def test_values_as_a_shell_leaves_them():
    keys = {"baseline": {"A": 1}, "c": {"source": "a.c"}}
    apply_changes(keys, ["c.flags=[-O3,-g]", "c.compiler=gcc -m32", "a.b = True", "a.c={artifact} -n=1", "baseline="])
    assert keys == {
        "c": {"source": "a.c", "flags": ["-O3", "-g"], "compiler": "gcc -m32"},
        "a": {"b": True, "c": "{artifact} -n=1"},
    }


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("search.budget", "--set takes KEY=VALUE"),
        ("budget=5", "with --set: unknown key 'budget'. It belongs under [search]"),
        ("search.budgte=5", "Did you mean 'budget'"),
        ("search.budget=many", "'search.budget': expected an integer"),
        ("space.N.max=5", "'space.N' is no table"),
        ("space.N=[8,", "single quotes"),
        ("space.N=8,16", "Write a list in [ ]"),
    ],
)
def test_mistakes_in_set(project, change, words):
    with pytest.raises(StudyError) as raised:
        load_study(project.write("study.toml", COMMAND_STUDY), [change])
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("study", "good", "bad", "words"),
    [
        (C_STUDY, ', "${EXTRA}"', "", """nothing passes them on. Add "${EXTRA}" to 'c.flags'"""),
        (C_STUDY, "${LEVEL}", "{LEVEL}", "'c.flags' has {LEVEL}, which would stay as it is. Write ${LEVEL}."),
        (C_STUDY, "${LEVEL}", "$LEVEL", "Write ${LEVEL}."),
        (C_STUDY, "${EXTRA}", "${EXTRAS}", "Did you mean 'EXTRA'"),
        (C_STUDY, "[[], [", '["-O3 -g", [', """'-O3 -g', which would be one word. Write ["-O3", "-g"]."""),
        (COMMAND_STUDY, "{WORDS...}", "{WORDS}", "would join its flags with commas. Write {WORDS...}."),
        (COMMAND_STUDY, "{WORDS...}", "CFLAGS={WORDS...}", 'as in CFLAGS="{WORDS...}"'),
        (COMMAND_STUDY, "{WORDS...}", "'{WORDS...}'", "Use double quotes, or none."),
        (COMMAND_STUDY, "{WORDS...}", "{WORD...}", "{WORD...} names no parameter. Did you mean 'WORDS'"),
        (COMMAND_STUDY, '"-a", "-b"', '"--param x=1"', 'Write ["--param", "x=1"].'),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_with_flags(project, study, good, bad, words):
    project.write("harness.py", "")
    with pytest.raises(StudyError) as raised:
        plan_of(project, study.replace(good, bad))
    assert words in str(raised.value)
