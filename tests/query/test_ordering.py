import numpy as np

from tests.formats.result_files import write
from tuitune.query.fields import fields_of
from tuitune.query.ordering import ordered
from tuitune.sources.opening import read_table


def test_rows_stay_in_their_workloads_order_past_65536_workloads(tmp_path):
    rows = np.arange(65_540)
    table = read_table(write(tmp_path / "t.csv", "workload.n,time_ms\n" + "".join(f"{n},1.5\n" for n in rows)))
    assert (ordered(table, rows, fields_of(table)["time"], False, True, []) == rows).all()
