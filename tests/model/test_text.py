import pytest

from tuitune.model.text import format_metric


@pytest.mark.parametrize(
    "name", ["mb_s", "GiB_s", "read_gb_s", "tokens_s", "img_s", "gflop_s", "widgets_s", "flops_per_s", "bandwidth_s"]
)
def test_a_rate_is_no_duration(name):
    assert format_metric(name, 640) == "640"


@pytest.mark.parametrize("name", ["time_s", "time_min_s", "compile_s", "latency_s", "pass_s", "time_per_token_s"])
def test_a_duration_has_its_unit(name):
    assert format_metric(name, 0.064) == "64.0 ms"
