"""A tuning script of someone's own, which keeps its results in one table and writes that anew each time."""

import shlex
import sys

SCRIPT = """
    import os, pathlib, sys, time
    tile, table = sys.argv[1], pathlib.Path(sys.argv[0]).with_name("results.csv")
    print("measuring", tile, "in", os.environ.get("TMPDIR"))
    while pathlib.Path(f"hold-{tile}").exists():
        time.sleep(0.02)
    if tile == "32":
        raise RuntimeError("out of registers")
    if tile != "64":
        header, *rows = table.read_text().splitlines()
        result = ",run_error,still busy" if tile == "128" else "0.125,ok,"
        # In another order, so that every row's number changes.
        rows = [f"{tile},{result}", *(row for row in rows if not row.startswith(f"{tile},"))]
        table.write_text("\\n".join([header, *rows, ""]))
"""
COMMAND = f"{shlex.quote(sys.executable)} study/tune.py {{tile}}"


def tuned_by_script(project, failed=(16, 32, 64, 128)):
    project.write("tune.py", SCRIPT)
    rows = "".join(f"{tile},,run_error,busy\n" for tile in failed)
    return project.write("results.csv", f"tile,time_ms,status,error\n8,2.5,ok,\n{rows}")
