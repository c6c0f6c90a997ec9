"""The contract, for the back ends that need no SDK, and for one from another package."""

import os
from pathlib import Path

from tests.backends.studies import IN_PLACE_HARNESS, write
from tuitune.testing import BackendContract, Case

C_KERNEL = """
    #if CASE == 4
    #error no such tile
    #elif CASE == 5
    #error skip: not for this shape
    #endif
    void twice(float *out, const float *given) {
        if (CASE == 6) *(volatile int *)0 = 0;
        while (CASE == 7) __asm__ volatile("");
        if (CASE == 1) __asm__ volatile("nop");
        if (CASE == 8) __asm__ volatile("nop; nop");
        for (int i = 0; i < 256; i++) out[i] = given[i] * (CASE == 3 ? 3 : 2);
    }
"""


class TestC(BackendContract):
    rejection = "no such tile"
    advice = "set 'c.compiler'"
    hang_timeout_s = 2

    def write_study(self, folder):
        write(folder, kernel_c=C_KERNEL, harness_py=IN_PLACE_HARNESS % "")
        return {"backend": "c", "harness": "harness.py", "c": {"source": "kernel.c", "function": "twice"}}


class TestCommand(BackendContract):
    rejection = "no such tile"
    hang_timeout_s = 2

    def write_study(self, folder):
        main = r"""
            #include <stdio.h>
            int main(void) {
                float out[256], given[256] = {1};
                twice(out, given);
                printf("{\"time_s\": 0.001, \"correct\": %s}\n", out[0] == 2 ? "true" : "false");
            }
        """
        write(folder, kernel_c=C_KERNEL + main)
        compile = "cc -O2 -DCASE={CASE} {study_dir}/kernel.c -o {artifact}"
        command = {"compile": compile, "benchmark": "{artifact}", "inputs": ["kernel.c"]}
        return {"backend": "command", "command": command}


class TestPython(BackendContract):
    rejection = "no such tile"
    build_metrics = ("cost",)
    hang_timeout_s = 2
    # `load` sees every parameter, so there are no duplicates.
    cases = tuple(case for case in Case if case is not Case.SAME)

    def write_study(self, folder):
        kernel = """
            import importlib.metadata, os, time
            from tuitune import Skip

            assert not list(importlib.metadata.distributions(name="tuitune")), "tuitune is installed here"

            def compile(params, workload, directory):
                case = params["CASE"]
                if case == 4:
                    raise ValueError("no such tile")
                if case == 5:
                    raise Skip("not for this shape")
                (directory / "artifact").write_text(str(0 if case == 2 else case))
                return {"cost": 1}

            def load(params, workload, directory):
                case = int((directory / "artifact").read_text())

                def twice(out, given):
                    if case == 6:
                        os.abort()
                    if case == 7:
                        time.sleep(1000)
                    out[:] = given * (3 if case == 3 else 2)

                return twice
        """
        write(folder, kernel_py=kernel, harness_py=IN_PLACE_HARNESS % "")
        python = {"source": "kernel.py", "inputs": ["kernel.py"]}
        return {"backend": "python", "harness": "harness.py", "python": python}


class TestAnotherPackage(BackendContract):
    cases = (Case.RIGHT, Case.OTHER, Case.SAME, Case.WRONG, Case.REJECTED)
    rejection = "was never closed"

    def environment(self):
        return {"PYTHONPATH": os.fspath(Path(__file__).parent / "outside")}

    def write_study(self, folder):
        write(folder, harness_py=IN_PLACE_HARNESS % "")
        formulas = ["2 * given", "given + given", "2  *  given", "3 * given", "(given"]
        # The runner's PYTHONPATH is not the lanes': they must find the back end without it.
        lane = {"env": {"PYTHONPATH": ""}}
        tables = {"formula": {"formulas": formulas}, "compile": lane, "benchmark": lane}
        return {"backend": "formula", "harness": "harness.py", **tables}
