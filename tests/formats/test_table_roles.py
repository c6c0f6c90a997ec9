"""Which row of a hand-made table wins, or why none does."""

import random

import pytest

from tests.formats.result_files import candidates, write
from tests.formats.test_exports import export
from tuitune.formats import files
from tuitune.formats.reader import ReadOptions
from tuitune.formats.tables import rows as table_rows
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import InputError
from tuitune.sources.opening import open_source, read_table


@pytest.fixture
def table_of(tmp_path):
    """From rows with a space between them."""

    def read(text, **options):
        lines = text if "\n" in text else "".join(f"{row}\n" for row in text.split())
        return read_table(write(tmp_path / "t.csv", lines), ReadOptions(**options))

    return read


def bests(table):
    """Each workload's best parameters, or the reason why there are none."""
    found = [verdict.best for verdict in verdicts(table)]
    return table.facts.about.unranked or [None if row is None else table.params_of(row) for row in found]


FLAGS = """
check FAIL PASS; validation FAILED passed; correctness False True; correct 0.0 1.0; is_ok N Y; matches_torch f t;
Verified? ✗ ✓; allclose no yes; not_ok 1 0; failed True False; timed_out 1 0; has_error true false; mismatches 12 0;
exitCode -11 0; rc 1 0; error True False; error 1.0 0.0; errors 3 0; result mismatch -; result False True; run FAIL ok;
whatever WRONG_ANSWER OK; compile_error spill -; notes FAILED:overflow fastest; verify_status failed good; oom x -;
status F T; sanity ❌ ✅; outcome RuntimeError fine; no_mismatch 0 1; pass 0 1; compile_ok FALSE TRUE
"""


@pytest.mark.parametrize("layout", ["tile,time_ms,{0} 8,1,{1} 16,2,{2}", "{0},tile,time_ms {1},8,1 {2},16,2"])
def test_a_row_that_its_file_calls_failed_never_wins(table_of, layout):
    found = {flag.strip(): bests(table_of(layout.format(*flag.split()))) for flag in FLAGS.split(";")}
    doubted = {flag.split()[0] for flag, best in found.items() if "--column" in best}
    assert doubted <= {"oom", "has_error", "sanity"}
    assert {flag: best for flag, best in found.items() if best != [{"tile": 16}] and "--column" not in best} == {}


@pytest.mark.parametrize(
    ("flag", "role"),
    [
        ("sane 0 1", "passed"),
        ("check False True", "passed"),
        ("status 1 0", "failed"),
        ("result 2 0", "failed"),
        ("ok - ✓", "passed"),
        ("korrekt nein yes", None),
        ("suspect * -", "failed"),
        ("notes fails_at_the_edges -", "error"),
    ],
)
def test_a_column_that_may_be_a_flag_names_no_best_until_it_is_settled(table_of, flag, role):
    text, name = "tile,time_ms,{} 8,1,{} 16,2,{}".format(*flag.split()), flag.split()[0]
    table = table_of(text)
    assert f"--column {name}={role or 'passed'}" in bests(table)
    assert (table.facts.about.columns[name], verdicts(table)[0].kind) == ("unclear", "unranked")
    assert bests(table_of(text, roles=((name.upper(), role or "passed"),))) == [{"tile": 16}]
    assert bests(table_of(text, roles=((name, "ignore"),))) == [{"tile": 8}]


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("tile,unroll,time_ms 8,true,1 16,false,2", {"tile": 8, "unroll": True}),
        ("tile,time_ms,use_fma 8,1,0 16,2,1", {"tile": 8, "use_fma": 0}),
        ("tile,SA,time_ms 8,0,2 8,1,1 16,0,3 16,1,4", {"tile": 8, "SA": 1}),
        ("tile,time_ms,bounds_check 8,2,on 8,1,off 16,3,on 16,4,off", {"tile": 8, "bounds_check": "off"}),
        ("compiled,time_ms True,1 False,2", {"compiled": True}),
        (
            "algo,padding,time_ms error_diffusion,valid,1 inferred,same,2",
            {"algo": "error_diffusion", "padding": "valid"},
        ),
        ("tile,time_ms,max_err,notes 8,1,1e-6,no_errors 16,2,0.0,-", {"tile": 8}),
        ("occupancy,tile,time_ms 1,8,1 2,8,9 1,16,3 2,16,4", {"occupancy": 1, "tile": 8}),
        ("name,threads,time_ms naive,1,9 tiled,1,1 naive,2,3 tiled,2,2", {"name": "tiled", "threads": 1}),
        ("source,tile,time_ms a.cu,8,9 b.cu,8,1 a.cu,16,3 b.cu,16,2", {"source": "b.cu", "tile": 8}),
        ("repeat,tile,time_ms 1,8,9 4,8,1 1,16,3 4,16,2", {"repeat": 4, "tile": 8}),
        ("block_size,tile_m,time_ms 64,8,1 64,9,2 1024,8,16 1024,9,17", {"block_size": 64, "tile_m": 8}),
    ],
)
def test_what_was_swept_stays_a_parameter(table_of, text, best):
    assert bests(table_of(text)) == [best]


@pytest.mark.parametrize("counter", ["", "rep", "Run", "trial", "seed", "iteration", "run_id", "id", "timestamp"])
@pytest.mark.parametrize("count", [2, 3])
def test_repeats_rank_by_their_median(table_of, counter, count):
    times = [(8, time) for time in (1, 9, 8)[:count]] + [(16, time) for time in (3, 3, 4)[:count]]
    rows = [f"{tile},{row if counter == 'id' else row % count},{time}" for row, (tile, time) in enumerate(times)]
    table = table_of(" ".join([f"tile,{counter},time_ms", *rows]))
    assert (bests(table), verdicts(table)[0].value) == ([{"tile": 16}], 0.003)
    assert [row.time_s for row in candidates(table)] == [time / 1e3 for _, time in times]


def test_a_configuration_that_failed_once_never_wins(table_of, tmp_path):
    table = table_of("tile,time_ms,status 8,1,ok 16,5,ok 8,1,wrong 16,2,ok 16,3,ok 32,9,ok 32,,skipped")
    (verdict,) = verdicts(table)
    assert (verdict.best, verdict.value, verdict.unresolved) == (4, 0.003, [])
    assert "another repeat of the configuration failed: 1 row" in " ".join(table.facts.warnings)
    results = [{"command": name, "mean": mean} for name, mean in zip("aaab", (1, 5, 6, 2), strict=True)]
    assert bests(read_table(write(tmp_path / "h.json", {"results": results}))) == [{"command": "b"}]


SIZES = "{},order,time_ms 100,ijk,2 100,ikj,1 400,ijk,50 400,ikj,60"


@pytest.mark.parametrize("name", ["size", "N", "matrix_size", "Seq Len", "dataset"])
def test_a_table_is_split_where_its_problem_is_plain(table_of, name):
    table = table_of(SIZES.replace(" ", "\n").format(name) + "\n")
    assert (table.workloads, bests(table)) == ([{name: 100}, {name: 400}], [{"order": "ikj"}, {"order": "ijk"}])


@pytest.mark.parametrize(
    "text",
    [
        "size,order,time_ms 100,ijk,2 100,ikj,1 400,ijk,1.5 400,ikj,1.2",
        SIZES.format("rows"),
        "x,time_ms 100,1 200,2.1 800,9",
        "op,tile,time_ms softmax,8,1 gemm,8,2",
    ],
)
def test_what_may_be_the_problem_names_no_best_until_it_is_settled(table_of, text):
    name = text.partition(",")[0]
    assert f"--workload-column {name} " in bests(table_of(text))
    assert len(bests(table_of(text, workload_columns=(name,)))) == len({row.split(",")[0] for row in text.split()[1:]})
    assert name in bests(table_of(text, roles=((name, "parameter"),)))[0]


def test_another_objective_needs_its_direction(table_of):
    text = "tile,GFLOPS 8,10 16,30 32, 64,20"
    assert "--objective 'GFLOPS:max'" in bests(table_of(text))
    assert "--objective 'GFLOPS:max'" in bests(table_of(text, objective="gflops"))
    table = table_of(text, objective="gflops:max")
    assert (bests(table), table.errors[2].summary) == ([{"tile": 16}], "no GFLOPS")
    assert bests(table_of("tile,cycles 8,-1 16,30 32,40")) == [{"tile": 16}]
    both = "tile,min_ms,mean_ms,regs 8,1,4,64 16,2,3,32"
    assert bests(table_of(both, objective="mean_ms")) == bests(table_of(both, objective="regs:min")) == [{"tile": 16}]
    for options in ({"objective": "reg:min"}, {"workload_columns": ("reg",)}, {"roles": (("reg", "metric"),)}):
        with pytest.raises(InputError, match=r"no column 'reg' for --.*Did you mean 'regs'"):
            table_of(both, time_column="min_ms", **options)


@pytest.mark.parametrize("format", ["csv", "hexagon"])
def test_an_export_never_reads_back_ranked_by_another_objective(table_of, format):
    def read_back(table):
        return bests(table_of(export(table, format)))

    text = "tile,time_ms,score 8,1,5 16,2,7"
    assert read_back(table_of(text, objective="score:max")) == [{"tile": 16}]
    assert read_back(table_of(text)) == [{"tile": 8}]
    assert "had no best" in read_back(table_of("tile,time_ms,sane 8,1,0 16,2,1"))


def test_ids_name_and_replace_rows_and_logs_give_their_causes(tmp_path):
    log = write(
        tmp_path / "out/logs/b.log", "cc k.c\nk.c:3: warning: unused\nk.c:9: error: too many registers\n1 error\n"
    )
    write(tmp_path / "key.pem", "error: private")
    rows = ["id,tile,time_ms,status,log", "a,8,,timeout,", "b,16,,failed,out/logs/b.log", "c,32,,failed,key.pem"]
    source = open_source(write(tmp_path / "out/t.csv", "\n".join([*rows, "a,8,2,ok,out/logs/a.log\n"])))
    first, second, third = candidates(source.table)
    assert (first.name, first.status, first.params, second.name) == ("a", "ok", {"tile": 8}, "b")
    assert second.error["summary"] == "k.c:9: error: too many registers"
    assert (second.error["trace"], source.details(1).files) == (log.read_text().strip(), [log])
    assert "private" not in repr(third)
    log.write_text("Traceback (most recent call last):\n  File 'a.py'\nMemoryError: no room\n")
    source.refresh()
    assert source.table.errors[1].summary == "MemoryError: no room"


@pytest.mark.parametrize("later", ["", '"spilled, twice"', '"cut again'])
@pytest.mark.parametrize("count", [8, 300])
def test_an_unclosed_quote_ends_with_its_line(table_of, later, count):
    cells = {1: ',failed,"error: expected', 4: f",failed,{later}", 6: "0.5,ok,"}
    table = table_of("tile,time_ms,status,error\n" + "".join(f"{n},{cells.get(n, '2,ok,')}\n" for n in range(count)))
    assert (len(table), bests(table), table.errors[1].summary) == (count, [{"tile": 6}], "error: expected")
    assert "quote is not closed" in table.facts.notices["unclosed"].text


def test_limits_are_named_before_the_rows_are_read(table_of, monkeypatch):
    with pytest.raises(InputError, match="first 40 rows, which is the limit"):
        table_of("a note, and another\n" * 50 + "tile,time_ms\n8,1\n")
    monkeypatch.setattr(table_rows, "MAX_CELLS", 100_000)
    with pytest.raises(InputError, match="limit of 100,000 cells"):
        table_of("tile,time_ms\n" + "8,1.2.3\n" * 60_000)
    assert len(table_of("tile,time_ms,error\n" + '8,,"a,b\nc,d\ne,f\ng,h"\n' * 30_000)) == 30_000


LATE_CHANGES = {
    "a status": ("tile,time_ms,result", "{},2.5,", "7,0.1,mismatch"),
    "a flag": ("tile,time_ms,sane", "{},2.5,1", "7,0.1,0"),
    "a size": ("size,tile,time_ms", "100,{},2.5", "900,1,70\n900,2,80"),
    "the decimal mark": ("tile;time_ms", "{};1.250", "7;2,5"),
    "a mark that was in doubt": ("tile,time_ms", '{},"1,250"', "7,2.5"),
    "a unit": ("tile,time", "{},failed", "7,2 ms"),
    "a quote": ("tile,time_ms,error", "{},2.5,", '7,,"open\n8,1,\n9,1,'),
    "an id again": ("id,tile,time_ms", "{0},{0},2.5", "7,7,0.5\n71,71,0.25"),
}


@pytest.mark.parametrize("change", LATE_CHANGES)
def test_following_gives_what_a_fresh_read_gives(tmp_path, monkeypatch, change):
    def state(source):
        table = source.table
        return candidates(table), verdicts(table), table.facts.about, sorted(table.facts.warnings)

    def outcome(read):
        try:
            return state(read())
        except InputError as error:
            return str(error)

    def followed():
        source.refresh()
        return source

    header, usual, late = LATE_CHANGES[change]
    text = "\n".join([header, *map(usual.format, range(1100)), late, usual.format(2000), ""])
    path = write(tmp_path / "t.csv", header + "\n" + late.partition("\n")[0] + "\n")
    monkeypatch.setattr("tuitune.formats.importer.SHRUNK_WAIT_S", -1)
    source, rng = open_source(path), random.Random(change)
    for end in [len(header) + 12, *sorted(rng.sample(range(len(text) - 40, len(text)), 3)), len(text)]:
        monkeypatch.setattr(files, "BLOCK_BYTES", rng.choice([700, 5000, 1 << 16]))
        write(path, text[:end])
        fresh = outcome(lambda: open_source(path))
        assert outcome(followed) == fresh
    assert len(fresh[0]) > 1100
    short = read_table(write(tmp_path / "short.csv", "\n".join([header, *map(usual.format, range(9)), late, ""])))
    assert (fresh[2].columns, fresh[0][0]) == (short.facts.about.columns, short.candidate(0))


@pytest.mark.parametrize(("header", "between"), [("time", ""), ("time,unit", ",")])
def test_a_problem_size_is_recognised_when_each_time_has_its_own_unit(table_of, header, between):
    rows = f" 256,8,900{between}us 256,16,800{between}us 4096,8,40{between}ms 4096,16,50{between}ms"
    assert bests(table_of(f"size,tile,{header}{rows}")) == [{"tile": 16}, {"tile": 8}]
    assert "--workload-column rows" in bests(table_of(f"rows,tile,{header}{rows}"))


@pytest.mark.parametrize("count", [3, 1200])
def test_a_standard_deviation_below_the_rows_is_not_named_the_best(table_of, count):
    text = " ".join(["tile,time_ms", *(f"{tile},2.5" for tile in range(count)), "Mean,2.5", "StdDev,0.1"])
    assert "The row 'StdDev' may be a summary" in bests(table_of(text))
    assert bests(table_of(text, roles=(("tile", "parameter"),))) == [{"tile": "StdDev"}]
    assert bests(table_of("method,time_ms var,2.5 std,1.5")) == [{"method": "std"}]


def test_a_problem_size_is_recognised_with_points_between_its_thousands(table_of):
    rows = " 256;8;1,250 256;16;0,75 4.096;8;941,5 4.096;16;1.052,25"
    assert bests(table_of(f"size;tile;time_ms{rows}")) == [{"tile": 16}, {"tile": 8}]
    assert "--workload-column rows" in bests(table_of(f"rows;tile;time_ms{rows}"))
