"""Builds by real compilers, each as a new run would make it, with no engine."""

import json
import os
import subprocess
import time
import uuid

from tests.engine.real_slots import slots_of
from tests.kernels import command_study, reports
from tests.support import wait_until
from tuitune.engine.local.proof import CLOCK_LAG_NS
from tuitune.model.inputs import CHANGED
from tuitune.store.hashing import hash_source

CASES = "CASE = [0, 1, 2]"


def settle():
    """Until the files that the test has just written can be told from ones that change under a job."""
    settled_ns = time.time_ns() + CLOCK_LAG_NS
    wait_until(lambda: time.time_ns() > settled_ns)


def builds(project, *cases):
    """One after the other, by one worker."""
    settle()
    with slots_of(project) as slots:
        return [slots.build(case, uuid.uuid4().hex) for case in cases]


def build(project, case=0):
    return builds(project, case)[0]


def outdated(project, result):
    """The names in `read` for which an engine would call the result stale."""
    return [name for name, digest in result.read.items() if hash_source(os.path.join(project.folder, name)) != digest]  # noqa: PTH118


def assert_noticed(project, change, case=0):
    """The build is cached until the change, which outdates it. Returns it before and after."""
    before, again = build(project, case), build(project, case)
    assert CHANGED not in before.read.values()
    assert (before.status, again.cached, again.read, outdated(project, before)) == ("ok", True, before.read, [])
    change()
    after = build(project, case)
    assert outdated(project, before)
    assert not after.cached
    return before, after


def shell_study(project, compile, benchmark=None, inputs=("declared",), extra=""):
    project.write("declared", "")
    command_study(project, benchmark or reports("time_s", 1), CASES, compile, extra, inputs=inputs)


def c_kernel(project, source, flags=(), compiler="", extra=""):
    project.write("kernel.c", source)
    options = f"flags = {json.dumps(list(flags))}\ncompiler = {json.dumps(compiler)}\n{extra}"
    project.write("study.toml", f'backend = "c"\n[space]\n{CASES}\n[c]\nsource = "kernel.c"\nfunction = "f"\n{options}')


def shell(project, command):
    subprocess.run(command, shell=True, cwd=project.folder, check=True)
