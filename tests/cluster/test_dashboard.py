"""The real dashboard, in a terminal, on a run that is on a cluster."""

import contextlib
import os

import pexpect
import pyte

from tests.cluster.hosts import CORE
from tests.support import NO_FINALS, QUICK, TUITUNE, wait_until


class Terminal:
    def __init__(self, project, *arguments):
        self._screen = pyte.Screen(100, 30)
        self._stream = pyte.ByteStream(self._screen)
        env = os.environ | project.env | {"TERM": "xterm-256color"}
        self.child = pexpect.spawn(TUITUNE[0], [*TUITUNE[1:], *map(str, arguments)], env=env, dimensions=(30, 100))

    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT):
            self._stream.feed(self.child.read_nonblocking(1 << 20, 0))
        return "\n".join(self._screen.display)

    def press(self, keys, until):
        self.child.send(keys)
        try:
            wait_until(lambda: until in self.text())
        except AssertionError:
            raise AssertionError(f"no {until!r} in:\n{self.text()}") from None


def test_filter_and_rerun_by_key_picks_up_an_edit_and_the_lanes_show_the_hosts(cluster, project):
    project.write("kernel.c", "#if N > 2\n#error too big\n#endif\nint built = N;\nint kernel(void) { return 1; }\n")
    c = '[c]\nsource = "kernel.c"\nfunction = "kernel"\n'
    project.write("study.toml", f'backend = "c"\n[space]\nN = [1, 2, 3, 4]\n{c}{QUICK}{NO_FINALS}')
    cluster.scheduler()
    cluster.worker("--name", "builder", "--compile-jobs", 1)
    terminal = Terminal(project, "run", project.study, "--out", project.out, "--cluster", cluster.address)
    terminal.press("", until="Waiting for a benchmark slot")
    cluster.worker("--name", "timer", "--compile-jobs", 0, "--device", CORE)
    terminal.press("", until="finished")
    assert project.statuses() == {"ok": 2, "compile_error": 2}

    project.edit("kernel.c", "N > 2", "N > 3")
    terminal.press("/", until="status:")
    terminal.press("failed N=3", until="failed N=3")
    terminal.press("\r", until="re-run")
    terminal.press("R", until="Re-running #2.")
    wait_until(lambda: terminal.text() and project.statuses() == {"ok": 3, "compile_error": 1})
    row = project.by("N")[3]
    assert (row["status"], row["attempt"], row["device"]) == ("ok", 2, f"timer/{CORE}")
    assert [event["ids"] for event in project.events("queued") if event.get("forced")] == [[2]]

    terminal.press("5", until="host builder")
    wait_until(lambda: "host timer" in terminal.text())
    terminal.child.send("q")
    terminal.child.expect(pexpect.EOF)
