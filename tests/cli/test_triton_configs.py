"""What `best` and `dispatch` print for Triton is evaluated, as a decorator would."""

from types import SimpleNamespace

import msgspec

from tests.tables import shapes_events, write_run

CONFIGS = [
    {"BLOCK": 64, "TYPE": "<tl.float32>", "MODE": "a'\n", "num_warps": 4, "maxnreg": "<None>", "pre_hook": "<None>"},
    {"BLOCK": (8, 8), "TYPE": "<None>", "MODE": "<exit()>", "num_warps": 8, "maxnreg": 96, "pre_hook": "<hook('c')>"},
]
MEANT = [
    ({"BLOCK": 64, "TYPE": float, "MODE": "a'\n"}, {"num_warps": 4}),
    ({"BLOCK": (8, 8), "TYPE": None, "MODE": "<exit()>"}, {"num_warps": 8, "maxnreg": 96, "pre_hook": "C"}),
]


def triton_run(project, **about):
    def time_s(workload, params):
        return 1.0 + ((workload["M"] > 16) == (params["num_warps"] == 4))

    described, *rest = shapes_events([{"M": 1}, {"M": 16}, {"M": 4096}], CONFIGS, time_s)
    write_run(project.out, [msgspec.structs.replace(described, backend="triton", **about), *rest])


def pasted(text):
    triton = SimpleNamespace(Config=lambda kwargs, **keywords: (kwargs, keywords))
    return eval(text, {"triton": triton, "tl": SimpleNamespace(float32=float), "hook": str.upper, "exit": None})


def test_best_lists_each_workloads_winner_once_or_gives_the_one_asked_for(project):
    triton_run(project)
    printed = project.tuitune("best", project.out).stdout
    assert pasted(printed) == MEANT and "# M=1; M=16\n" in printed
    assert pasted(project.tuitune("best", project.out, "--workload", "M=4096").stdout) == MEANT[1]
    assert pasted(project.tuitune("best", project.out, "--across-workloads").stdout) in MEANT


def test_dispatch_lists_what_it_keeps(project):
    triton_run(project)
    printed = project.tuitune("dispatch", project.out, "--keep", 2, "--format", "triton").stdout
    assert sorted(pasted(printed), key=MEANT.index) == MEANT
    assert project.tuitune("dispatch", project.out, "--keep", 2).stdout.endswith(printed)


def test_another_tools_text_never_becomes_code(project):
    table = project.write("results.csv", "TYPE,num_warps,time_us\n<None>,4,1\nb,8,2\n")
    assert pasted(project.tuitune("best", table, "--format", "triton").stdout) == ({"TYPE": "<None>"}, {"num_warps": 4})
    project.write("results.csv", "pre_hook,num_warps,time_us\n<exit()>,4,1\nb,8,2\n")
    assert "cannot be written as Python" in project.tuitune("best", table, "--format", "triton", status=2).stderr
