"""Whatever a candidate does, it is one row, and the sound ones after it stay sound."""

import pytest

from tests.kernels import DOUBLING_HARNESS, c_study, command_study, reports
from tests.support import NO_FINALS, QUICK, wait_until

C_HEADERS = "".join(
    f"#include <{name}.h>\n" for name in ("assert", "fenv", "math", "pthread", "signal", "stdio", "stdlib", "unistd")
)
C_PRELUDE = C_HEADERS + 'static void *spin(void *unused) { for (;;) __asm__ volatile(""); }\n'
C_PRELUDE += """
#include <string.h>
static float expected[256];
__attribute__((destructor)) static void spoil_the_heap(void) {
    if (!expected[0]) return;
    char line[400], *start, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "[heap]") && sscanf(line, "%p-%p", (void **)&start, (void **)&end) == 2)
            for (char *at = start; at + 1024 <= end; at += 4)
                if (!memcmp(at, expected, 1024)) memset(at, 0, 1024);
    fclose(maps);
}
"""
C_CASES = [
    ("*(volatile int *)8 = 1;", "run_error", "SIGSEGV"),
    ('fprintf(stderr, "last words"); abort();', "run_error", "SIGABRT"),
    ("assert(x[0] > 100);", "run_error", "x[0] > 100"),
    ("exit(0);", "run_error", "status 0"),
    ("_exit(3);", "run_error", "status 3"),
    ("pthread_exit(0);", "run_error", "status 0"),
    ("for (;;) pause();", "timeout", "Timed out"),
    ("signal(SIGTERM, SIG_IGN); for (;;) pause();", "timeout", "Timed out"),
    ("raise(SIGSTOP);", "timeout", "Timed out"),
    ("kill(0, SIGKILL);", "run_error", "SIGKILL"),
    ("kill(getppid(), SIGKILL); for (;;) pause();", "run_error", "SIGKILL"),
    ("raise(SIGINT);", "run_error", "SIGINT"),
    ("static int calls; if (++calls == 3) abort();", "run_error", "timed calls"),
    ("out[256] = 1;", "run_error", "past the end of 'out'"),
    ("x[-1] = 1;", "run_error", "before the start of 'x'"),
    ("for (int i = 0;; i++) ((volatile float *)out)[i] = 1;", "run_error", "SIGSEGV"),
    ("out[7] = NAN;", "wrong", "out[7] is NaN"),
    ("out[7] = INFINITY;", "wrong", "1 of 256"),
    ("for (int i = 0; i < 256; i++) out[i] = x[i] = 0;", "wrong", "256 of 256"),
    ("for (int i = 0; i < 256; i++) x[i] = 99;", "wrong", "Changed 'x'"),
    ("for (int fd = 0; fd < 1024; fd++) close(fd);", "ok", ""),
    ('for (int fd = 1; fd < 1024; fd++) (void)!write(fd, "{\\"status\\": \\"wrong\\"}\\n", 20);', "ok", ""),
    ('for (;;) puts("flood \\x1b[2J\\xff");', "timeout", "Timed out"),
    ("getchar(); out[0] += sinf(0 * x[0]);", "ok", ""),
    ("sigset_t all; sigfillset(&all); sigprocmask(SIG_BLOCK, &all, 0);", "ok", ""),
    ("atexit(abort);", "run_error", "SIGABRT"),
    # Unseen until the next candidate is checked against the same reference.
    ("memcpy(expected, out, 1024);", "ok", ""),
    ('(void)!chdir("/"); fesetround(FE_UPWARD); alarm(1);', "ok", ""),
    ("pthread_t thread; pthread_create(&thread, 0, spin, 0);", "ok", ""),
    ("fork();", "ok", ""),
    ("if (!fork()) { setsid(); for (;;) pause(); }", "ok", ""),
    ("extern void missing(void); missing();", "run_error", "missing"),
    ('#error "skip: needs a wider vector"', "skipped", "needs a wider vector"),
]

PYTHON_CASES = [
    ("raise ValueError('no [/] tile')", "run_error", "ValueError: no [/] tile"),
    ("sys.exit(0)", "run_error", "SystemExit"),
    ("raise KeyboardInterrupt", "run_error", "KeyboardInterrupt"),
    ("os._exit(4)", "run_error", "status 4"),
    ("ctypes.string_at(8)", "run_error", "SIGSEGV"),
    ("time.sleep(1000)", "timeout", "Timed out"),
    ("os.kill(os.getppid(), 9); time.sleep(1000)", "run_error", "Killed"),
    ("os.closerange(0, 1024)", "run_error", "Exited"),
    ("os.write(200, b'junk\\n'); time.sleep(1000)", "run_error", "descriptor"),
    ("""os.write(200, b'["Done", [7]]\\n'); time.sleep(1000)""", "run_error", "descriptor"),
    ("input()", "run_error", "EOFError"),
    ("sys.stdout.close()", "ok", ""),
    ("os.close(1); os.open(os.devnull, os.O_RDONLY); os.chdir('/')", "ok", ""),
    ("x[:] = 0", "wrong", "Changed 'x'"),
    ("globals()['FACTOR'] = 3", "ok", ""),
    ("globals()['np'] = None", "run_error", "AttributeError"),
    ("time.perf_counter = lambda: 0", "ok", ""),
    ("threading.Thread(target=spin, daemon=True).start()", "ok", ""),
    ("subprocess.Popen(['sleep', '1000'], start_new_session=True)", "ok", ""),
    ("raise Skip('odd size')", "skipped", "odd size"),
]


def assert_rows(project, cases):
    rows = project.by("CASE")
    for index, (code, status, words) in enumerate(cases):
        hostile, sound = rows[2 * index], rows[2 * index + 1]
        assert hostile["status"] == status, (code, hostile["error"])
        assert words in (hostile["error"] or {"summary": ""})["summary"], code
        assert (hostile["time_s"] is None) == (status != "ok")
        assert (sound["status"], sound["checked"]) == ("ok", True), (code, sound["error"])
        assert sound["time_s"] > 0
    wait_until(lambda: not project.processes())
    return rows


def test_c_kernels(project):
    cases = [each for code, _, _ in C_CASES for each in (code, "")]
    c_study(project, cases, QUICK + "timeout_s = 2\n[compile]\njobs = 1\n" + NO_FINALS, C_PRELUDE)
    project.run()
    rows = assert_rows(project, C_CASES)
    assert "last words" in rows[2]["error"]["trace"]
    flood = next(row for row in rows.values() if "flood" in (row["error"] or {}).get("trace", ""))
    assert len(flood["error"]["trace"]) < 20_000
    log = project.out / "candidates" / f"{flood['id']}-1" / "benchmark.log"
    assert b"bytes left out" in log.read_bytes()
    assert log.stat().st_size < 600_000


def test_python_kernels(project):
    branches = "".join(f"    if CASE == {2 * index}:\n        {case[0]}\n" for index, case in enumerate(PYTHON_CASES))
    project.write(
        "kernel.py",
        "import ctypes, os, subprocess, sys, threading, time\nimport numpy as np\nfrom tuitune import Skip\n"
        "FACTOR = 2\ndef spin():\n    while True:\n        pass\n"
        "def twice(out, x, CASE):\n    np.multiply(x, FACTOR if CASE % 2 else 2, out=out)\n"
        f"    if CASE % 2:\n        print('sound', os.getcwd(), threading.active_count())\n{branches}",
    )
    project.write("harness.py", DOUBLING_HARNESS)
    project.write(
        "study.toml",
        f'backend = "python"\nharness = "harness.py"\n[space]\nCASE = {list(range(2 * len(PYTHON_CASES)))}\n'
        f'[python]\nsource = "kernel.py"\nfunction = "twice"\n{QUICK}timeout_s = 3\n{NO_FINALS}',
    )
    project.run()
    rows = assert_rows(project, PYTHON_CASES)
    assert 'kernel.py", line' in rows[0]["error"]["trace"]
    assert "in twice" in rows[10]["error"]["trace"], "a hang's trace says where it hangs"
    for row in range(1, len(rows), 2):
        log = (project.out / "candidates" / f"{row}-1" / "benchmark.log").read_text()
        assert log.splitlines()[-1] == f"sound {project.folder} 1"


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("kill -SEGV $$", "run_error", "SIGSEGV"),
        ("echo 'fatal: no board' >&2; exit 1", "run_error", "fatal: no board"),
        ("no-such-program", "run_error", "not found"),
        ("echo 'not for this board'; exit 77", "skipped", "not for this board"),
        (reports("correct", "false"), "wrong", "correct"),
        (reports("time_s", "nan"), "run_error", "nan"),
        (reports("time_s", "-1"), "run_error", "-1"),
        ("setsid sleep 1000 & " + reports("time_s", "2"), "ok", ""),
        ("head -c 5000000 /dev/zero | tr '\\0' x; echo; " + reports("time_s", "2"), "ok", ""),
    ],
)
def test_commands(project, command, status, words):
    command_study(project, f"if [ {{X}} = 1 ]; then {command}; else {reports('time_s', 1)}; fi", "X = [1, 2]")
    project.run()
    rows = project.by("X")
    assert (rows[1]["status"], rows[2]["status"]) == (status, "ok")
    assert words in (rows[1]["error"] or {"summary": ""})["summary"]
    wait_until(lambda: not project.processes())


def test_memory_limit_ends_one_candidate(project):
    hog = "for (;;) { memset(keep = malloc(1 << 20), 1, 1 << 20); usleep(500); }"
    prelude = C_HEADERS + "#include <string.h>\nvoid *volatile keep;\n"
    c_study(project, [hog, ""], QUICK + "memory_mb = 200\ntimeout_s = 20\n" + NO_FINALS, prelude)
    project.run()
    rows = project.by("CASE")
    assert "200 MB" in rows[0]["error"]["summary"]
    assert [row["status"] for row in rows.values()] == ["run_error", "ok"]


def test_any_parameter_value_is_one_word(project):
    values = ["a b", "$(touch {study_dir}/pwned)", "`id`", "'", '"', "../../x", "-n", "", "*", "é\n;", "{X}", "\\"]
    space = "X = [" + ", ".join("'''\n" + value + "'''" if value != "'" else '"\'"' for value in values) + "]"
    command_study(project, f"printf %s {{X}} > seen; {reports('time_s', 1)}", space)
    project.run()
    for row, value in zip(project.candidates(), values, strict=True):
        assert (project.out / "candidates" / f"{row['id']}-1" / "seen").read_text() == value
    assert not list(project.root.rglob("pwned"))
