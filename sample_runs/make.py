"""Makes the sample runs again, by running the bundled studies: `make samples`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tuitune.examples import copy_example
from tuitune.model.events import Environment, StateChanged
from tuitune.store.journal import JournalReader, JournalWriter
from tuitune.store.run_directory import RunDirectory

HERE = Path(__file__).parent
# Each run's example, and a change to its study.
SAMPLES = {
    "demo": ("demo", "", ""),
    "transpose": ("c", "[{ N = 512 }]", "[{ N = 200 }, { N = 512 }]"),
    "nearest": ("python", "", ""),
}


def tidy(run: RunDirectory, folder: str) -> None:
    """Leaves out the binaries, and the names of this machine and its folders."""
    events = [event for chunk in JournalReader(run.journal).chunks() for event, _ in chunk]
    for event in events:
        if isinstance(event, StateChanged) and event.host:
            event.host = "devbox"
        elif isinstance(event, Environment) and "host" in event.facts:
            event.facts["host"] = "devbox"
    writer = JournalWriter(run.journal, 0)
    writer.append(events)
    writer.close()
    run.journal.write_text(run.journal.read_text().replace(f"{folder}/", ""))
    for path in sorted(run.path.rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
        elif path.name == "runner.lock" or (
            path.is_file() and run.candidates in path.parents and path.suffix != ".log"
        ):
            path.unlink()
    settings = run.read_settings()
    settings.study_dir, settings.study_file = "study", "study/study.toml"
    settings.study_path_hash, settings.study_inode = "", None
    run.write_settings(settings)


for name, (example, old, new) in SAMPLES.items():
    with tempfile.TemporaryDirectory() as scratch:
        study, out = Path(scratch, "source"), Path(scratch, name)
        copy_example(example, study)
        (study / "study.toml").write_text((study / "study.toml").read_text().replace(old, new))
        command = [sys.executable, "-m", "tuitune", "run", str(study), "--headless", "--out", str(out)]
        subprocess.run(command, check=True, env={"PATH": "/usr/bin:/bin", "HOME": scratch, "LANG": "C.UTF-8"})
        tidy(RunDirectory(out), scratch)
        shutil.rmtree(HERE / name, ignore_errors=True)
        shutil.copytree(out, HERE / name)
