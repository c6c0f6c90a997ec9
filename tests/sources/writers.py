"""The same sweep as each kind of results, and the ways in which a script or a copy puts those on disk."""

import csv
import io
import json
import os
import shutil

import msgspec

from tuitune.model import events
from tuitune.model.candidate import Failure, Status
from tuitune.store.journal import first_line


def _record(row):
    log = {"log": f"logs/{row['id']}.log"} if row["status"] == "failed" else {}
    return {name: value for name, value in row.items() if value is not None and name != "cause"} | log


def _logs(rows):
    return {f"logs/{row['id']}.log": _log(row) for row in rows if row["status"] == "failed"}


def _log(row):
    return f"k.c:3:1: error: {row['cause']}\n" if row["status"] == "failed" else "cc k.c\n"


def table(rows):
    records, text = list(map(_record, rows)), io.StringIO()
    names = dict.fromkeys(
        ["id", "tile", "unroll", "time_ms", "status", "log", *(key for one in records for key in one)]
    )
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return {"results.csv": text.getvalue()} | _logs(rows)


def json_lines(rows):
    return {"results.jsonl": "".join(json.dumps(_record(row)) + "\n" for row in rows)} | _logs(rows)


def json_list(rows):
    return {"results.json": json.dumps(list(map(_record, rows)), indent=1)} | _logs(rows)


def _candidates(rows, path_of):
    files = {}
    for row in {row["id"]: row for row in rows}.values():
        config = {name: row[name] for name in ("tile", "unroll", "M") if name in row}
        files[path_of(row, "config.json")], files[path_of(row, "compile.log")] = json.dumps(config), _log(row)
        if row["status"] != "running":
            result = {name: value for name, value in _record(row).items() if name not in (*config, "id", "log")}
            files[path_of(row, "result.json")] = json.dumps(result)
    return files


def folders(rows):
    return _candidates(rows, lambda row, name: f"cand_{row['id']}/{name}")


def folders_by_problem(rows):
    return _candidates(rows, lambda row, name: f"N={64 << row['id'] % 3}/cand_{row['id']}/{name}")


def shared_folder(rows):
    return _candidates(rows, lambda row, name: f"cand_{row['id']}.{name}")


def journal(rows):
    made, places = [events.Described(name="made", parameters=["tile", "unroll"], workloads=[{}])], {}
    for row in rows:
        if row["id"] not in places:
            made.append(events.Proposed(len(places), 0, {"tile": row["tile"], "unroll": row["unroll"]}))
        place = places.setdefault(row["id"], len(places))
        if row["status"] == "ok":
            made.append(events.Ended(id=place, status=Status.OK, time_s=row["time_ms"] / 1e3))
        elif row["status"] != "running":
            made.append(events.Ended(id=place, status=Status.RUN_ERROR, error=Failure("benchmark", row["cause"])))
    return {"events.jsonl": (first_line(1.0) + msgspec.json.Encoder().encode_lines(made)).decode()}


KINDS = [table, json_lines, json_list, folders, folders_by_problem, shared_folder, journal]


def in_place(path, text, pause):
    """Appends where it can, and otherwise writes over the old bytes. It stops in the middle of what is new."""
    same = len(os.path.commonprefix([path.read_text() if path.exists() else "", text]))  # noqa: RUF071
    path.touch()
    with path.open("r+b", buffering=0) as file:
        file.seek(same)
        file.write(text[same : (middle := (same + len(text)) // 2)].encode())
        pause()
        file.write(text[middle:].encode())
        file.truncate()


def truncating(path, text, pause):
    with path.open("w") as file:
        pause()
        file.write(text)


def keeping_times(path, text, pause):
    """As `cp -p` may."""
    in_place(path, text, lambda: None)
    os.utime(path, (1e9, 1e9))


def renaming(path, text, pause):
    (temporary := path.with_name(f"{path.name}.tmp")).write_text(text)
    pause()
    temporary.replace(path)


def unlinking(path, text, pause):
    path.unlink(missing_ok=True)
    pause()
    path.write_text(text)


WAYS = [in_place, in_place, truncating, keeping_times, renaming, unlinking]


def put(out, files, way, pause):
    """Makes a folder hold just these files, and leaves alone those that it has already."""
    for path in sorted(out.rglob("*"), reverse=True):
        if path.is_file() and str(path.relative_to(out)) not in files:
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    for name, text in files.items():
        if not (path := out / name).exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            way(path, text, pause)


def swap(out, files, staging):
    """Puts another folder in this one's place."""
    put(staging / "new", files, renaming, lambda: None)
    if out.exists():
        out.rename(staging / "old")
    (staging / "new").rename(out)
    shutil.rmtree(staging)
