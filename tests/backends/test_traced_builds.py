"""What a build's programs read and wrote, as the system tells it."""

import os
import shutil
import signal
import socket
import sys
import threading

import psutil
import pytest

from tests.backends.builds import assert_noticed, build, builds, c_kernel, outdated, settle, shell, shell_study
from tests.engine.real_slots import python_study, slots_of
from tests.kernels import DOUBLING_HARNESS, gate
from tests.support import TUITUNE, having, wait_until
from tuitune.model.inputs import ABSENT, CHANGED

MAIN = '#include "value.h"\nint main(void) { return VALUE; }\n'


@pytest.mark.parametrize(
    ("compile", "change"),
    [
        ("cc {study_dir}/main.c -I{study_dir}/inc -o {artifact}", "echo '#define VALUE 2' > inc/value.h"),
        ("cc {study_dir}/main.c -I{study_dir}/inc -o {artifact}", "echo '#define VALUE 2' > value.h"),
        ("cc {study_dir}/main.c -I{study_dir}/new -I{study_dir}/inc -o {artifact}", "cp -r inc new"),
        ("cd {study_dir}/inc && cat ../main.c > {artifact}", "echo >> main.c"),
        ("if [ -e {study_dir}/fast ]; then echo a; fi > {artifact}", "touch fast"),
        ("if [ -d {study_dir}/inc ]; then echo a; fi > {artifact}", "rm -r inc"),
        ("ln -s {study_dir}/main.c link; cat link > {artifact}; rm link", "echo >> main.c"),
        ("ln -s {study_dir}/inc link; cat link/value.h > {artifact}; rm link", "echo >> inc/value.h"),
        ("cd {study_dir}/current && cat value.h > {artifact}", "mkdir v2; echo > v2/value.h; ln -sfn v2 current"),
        ("cd {study_dir}/inc; rmdir ../inc || true; touch a; rm a; cat value.h > {artifact}", "echo >> inc/value.h"),
        ("cat {study_dir}/inc/* > {artifact}", "echo > inc/another"),
        ("find {study_dir}/inc -name '*.c' | wc -l > {artifact}", "touch inc/new.c"),
        ("{study_dir}/tool > {artifact}", "echo >> interpreter"),
        (
            "cd $TMPDIR; mkdir a; cp {study_dir}/main.c a; mv a b; mv b/main.c {artifact}",
            "echo >> main.c",
        ),
    ],
)
def test_what_a_command_read_or_looked_for_counts_though_inputs_does_not_list_it(project, compile, change):
    project.write("main.c", MAIN)
    project.write("inc/value.h", "#define VALUE 1\n")
    (project.folder / "current").symlink_to("inc")
    # A script's first line can hold no space.
    shutil.copy("/bin/true", project.folder / "interpreter")
    (project.root.parent / "interpreter").symlink_to(project.folder / "interpreter")
    project.write("tool", f"#!{project.root.parent}/interpreter\n").chmod(0o755)
    shell_study(project, compile)
    assert_noticed(project, lambda: shell(project, change))


def test_a_compiler_behind_make_counts_by_its_content_and_its_place_on_the_path(project, monkeypatch):
    project.write("Makefile", 'all:\n\tmine main.c -o "$(OUT)"\n')
    project.write("main.c", "int main(void) { return 0; }")
    project.write("second/mine", '#!/bin/sh\nexec cc "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/first:{project.folder}/second:{os.environ['PATH']}")
    shell_study(project, "make -s -C {study_dir} OUT={artifact}")
    before, _ = assert_noticed(project, lambda: project.edit("second/mine", "cc", "cc -O2"))
    assert any(name.endswith(("/cc1", "/clang")) for name in before.read)
    assert_noticed(project, lambda: shell(project, "cp -r second first"))


def test_a_wildcard_sees_a_new_source_and_no_note_log_or_run(project):
    project.write("Makefile", 'all:\n\t$(CC) $(wildcard *.c) -o "$(OUT)"\n')
    project.write("main.c", "int main(void) { return 0; }")
    shell_study(project, "make -s -C {study_dir} OUT={artifact}")
    before = build(project)
    for name in ("notes.txt", "log", "sweep.log", "runs/first/events.jsonl", "second/events.jsonl", "main.c~"):
        project.write(name, "")
    assert (outdated(project, before), build(project).cached) == ([], True)
    project.write("results.csv", "")
    assert outdated(project, before) == []
    assert_noticed(project, lambda: project.write("more.c", "int more;"))


def test_outputs_temporary_files_and_the_systems_state_are_no_inputs(project):
    project.write("count", "0")
    project.write("old", "")
    project.write("log", "")
    shell_study(
        project,
        """
        test -e {study_dir}/old; echo new > {study_dir}/old; cat {study_dir}/old /proc/cpuinfo /dev/null > own
        echo a > {study_dir}/passing; cat {study_dir}/passing own; rm {study_dir}/passing; cat $(mktemp)
        n=$(cat {study_dir}/count); echo $((n + 1)) > {study_dir}/count; echo >> {study_dir}/log
        """,
    )
    built = build(project)
    assert {name: digest for name, digest in built.read.items() if name[0] != "/" and name != "declared"} == {
        "count": CHANGED
    }
    assert not [name for name in built.read if name.startswith(("/proc", "/dev", str(project.root), "/tmp/tuitune"))]
    assert (built.wrote, build(project).cached) == (["count", "log", "old"], False)


def test_a_build_with_no_inputs_is_traced_and_not_cached(project):
    project.write("source", "a")
    shell_study(project, "cd {study_dir}; cat sou''rce > {artifact}", inputs=())
    first, second = build(project), build(project)
    assert (second.cached, second.read["source"]) == (False, first.read["source"])


def test_a_failure_names_what_it_read_and_what_it_missed(project):
    project.write("main.c", MAIN)
    shell_study(project, "cc {study_dir}/main.c -o {artifact}")
    failed = build(project)
    assert (failed.status, failed.read["value.h"]) == ("compile_error", ABSENT)
    project.write("value.h", "#define VALUE 0\n")
    assert build(project).status == "ok"


def test_a_build_that_is_killed_names_what_its_command_does(project):
    project.write("build.sh", "kill -9 $WORKER\n")
    shell_study(project, "WORKER=$PPID sh {study_dir}/build.sh")
    killed = build(project)
    assert (killed.status, {"declared", "build.sh"} <= killed.read.keys()) == ("compile_error", True)


def test_a_copy_of_a_study_shares_builds_unless_they_reach_beside_it(project):
    project.write("../common/value", "1")
    project.write("own", "")
    shell_study(
        project, 'cat {study_dir}/own > {artifact}; [ {CASE} = 0 ] || cat "$(dirname {study_dir})"/common/value'
    )
    assert [each.status for each in builds(project, 0, 1)] == ["ok", "ok"]
    copy = shutil.copytree(project.root, project.root.with_name("copy"), ignore=shutil.ignore_patterns("run"))
    (copy / "common/value").write_text("2")
    project.folder, project.study = copy / "study", copy / "study/study.toml"
    assert [each.cached for each in builds(project, 0, 1)] == [True, False]


def test_a_build_that_talks_to_a_server_is_not_cached_and_names_what_its_command_does(project):
    project.write("client.py", "import socket, sys\nsocket.create_connection(('127.0.0.1', int(sys.argv[1])))\n")
    project.write("sent.c", "")
    with socket.create_server(("127.0.0.1", 0)) as server:
        shell_study(project, f"{sys.executable} {{study_dir}}/client.py {server.getsockname()[1]} {{study_dir}}/sent.c")
        first, second = build(project), build(project)
    assert (first.status, second.cached, "sent.c" in second.read) == ("ok", False, True)
    assert "not cached, since it talks to a server" in next(project.out.rglob("compile.log")).read_text()


def test_a_build_that_needs_privileges_is_made_again_with_no_trace(project):
    shutil.copy("/bin/true", project.folder / "privileged")
    (project.folder / "privileged").chmod(0o4755)
    shell_study(project, "mkdir once && {study_dir}/privileged && grep -q 'TracerPid:.0' /proc/self/status")
    first, second = builds(project, 0, 0)
    assert (first.status, second.status, second.cached, "privileged" in second.read) == ("ok", "ok", False, True)


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_where_nothing_can_be_traced_builds_work_and_are_not_cached(project, monkeypatch):
    # A process can have only one tracer.
    monkeypatch.setattr("tests.support.TUITUNE", ["strace", "-f", "-e", "trace=none", "-o", os.devnull, *TUITUNE])
    c_kernel(project, "int f(void) { return CASE; }")
    project.run("--compile-only")
    assert project.statuses() == {"compiled": 3}
    assert "cannot be traced" in next(project.out.rglob("compile.log")).read_text()
    assert not build(project).cached


def test_a_build_that_reads_what_an_earlier_one_left_in_tmpdir_is_not_cached(project):
    project.write("common", "")
    shell_study(project, "[ -e $TMPDIR/made ] || cp {study_dir}/common $TMPDIR/made; cp $TMPDIR/made {artifact}")
    builds(project, 0, 1)
    assert [each.cached for each in builds(project, 0, 1)] == [True, False]


def test_a_daemon_that_a_build_leaves_goes_on_working(project):
    daemon = f"({gate('go')}; cat {{study_dir}}/declared && touch {{study_dir}}/worked)"
    shell_study(project, f"[ {{CASE}} = 1 ] || {daemon} > /dev/null 2>&1 &\necho > {{artifact}}")
    with slots_of(project) as slots:
        assert [slots.build(case).status for case in (0, 1)] == ["ok", "ok"]
        project.write("go", "")
        wait_until((project.folder / "worked").exists)


def test_pauses_and_signals_change_nothing_in_a_traced_build(project):
    project.write("present", "")
    loop = "for i in $(seq 300); do true & [ -f {study_dir}/present ] && echo x | cat >> {artifact} || exit 9; done"
    shell_study(project, f"echo $PPID > {{study_dir}}/worker; {loop}; test $(wc -l < {{artifact}}) = 300")
    built, pauses = threading.Event(), []

    def pause_often():
        worker = int(wait_until(lambda: (path := project.folder / "worker").exists() and path.read_text()))
        while not built.wait(0.002):
            os.killpg(worker, signal.SIGSTOP)
            pauses.append(built.wait(0.001))
            os.killpg(worker, signal.SIGCONT)

    settle()
    with slots_of(project) as slots:
        (pauser := threading.Thread(target=pause_often)).start()
        try:
            result = slots.build(0)
        finally:
            built.set()
            pauser.join()
    assert (result.status, result.knows_dependencies, "present" in result.read, bool(pauses)) == (
        "ok",
        True,
        True,
        True,
    )


def test_a_build_whose_tracer_is_killed_is_made_again(project):
    shell_study(
        project, "t=$(awk '/TracerPid/ { print $2 }' /proc/$$/status); [ $t = 0 ] || kill -9 $t; date > {artifact}"
    )
    assert (build(project).status, build(project).cached) == ("ok", False)


def test_nothing_of_a_traced_build_outlives_its_worker(project):
    shell_study(project, "setsid sleep 1234 & kill -9 $PPID; sleep 1234")
    assert build(project).status == "compile_error"
    assert not having(psutil.Process().children(recursive=True), name="sleep")


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(command, shell=True)",
        "os.system(command)",
        "POOL.submit(subprocess.run, command, shell=True).result()",
    ],
)
def test_programs_that_python_code_starts_are_traced(project, start):
    kernel = f"""
        import concurrent.futures, os, subprocess

        POOL = concurrent.futures.ThreadPoolExecutor(1)
        POOL.submit(int).result()

        def compile(params, workload, directory):
            with open("compiles.log", "a") as log:
                print(params, file=log)
            command = f"cc main.c -o '{{directory}}/program'"
            {start}

        def kernel(out, x, CASE): ...
    """
    project.write("main.c", MAIN)
    project.write("value.h", "#define VALUE 1\n")
    python_study(project, kernel, DOUBLING_HARNESS, 'function = "kernel"\ninputs = ["main.c"]')
    builds(project, 0, 1)
    assert build(project).cached
    before, after = assert_noticed(project, lambda: project.write("value.h", "#define VALUE 2\n"))
    assert before.bundle != after.bundle


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_a_compilers_own_cache_is_no_input(project):
    project.write("main.c", MAIN)
    project.write("value.h", "#define VALUE 1\n")
    shell_study(project, "ccache cc -c {study_dir}/main.c -o {artifact}")
    assert_noticed(project, lambda: project.write("value.h", "#define VALUE 2\n"))
