"""A tuning script that knows nothing of tuitune: `python sweep.py bench.c OUT` writes a folder for each candidate."""

import itertools
import json
import shlex
import subprocess
import sys
from pathlib import Path


def run(command: list[str], log: Path) -> subprocess.CompletedProcess[str]:
    ended = subprocess.run(command, capture_output=True, text=True)
    log.write_text(f"$ {shlex.join(command)}\n{ended.stdout}{ended.stderr}")
    return ended


def try_candidate(source: str, folder: Path, lanes: int, level: str) -> dict[str, object]:
    program = folder / "bench"
    flags = [level, "-march=native", "-Wall", "-Werror", "-DN=65536", f"-DLANES={lanes}"]
    if run(["cc", *flags, source, "-o", str(program)], folder / "compile.log").returncode:
        return {"status": "failed"}
    ended = run([str(program)], folder / "run.log")
    program.unlink()
    return {"status": "failed"} if ended.returncode else json.loads(ended.stdout)


source, out = sys.argv[1:]
for number, (lanes, level) in enumerate(itertools.product([1, 8, 24, 64], ["-O2", "-O3"])):
    folder = Path(out, f"cand_{number:03}")
    folder.mkdir(parents=True)
    result = {"params": {"lanes": lanes, "level": level}, **try_candidate(source, folder, lanes, level)}
    (folder / "result.json").write_text(json.dumps(result) + "\n")
