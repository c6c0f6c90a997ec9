import numpy as np
import pytest

from tuitune.model.objective import Objective, certain_direction, split_objective

TIME, RATE = Objective("time_s", "min"), Objective("gflops", "max")


@pytest.mark.parametrize(("objective", "better", "worse"), [(TIME, 2.0, 3.0), (RATE, 3.0, 2.0)])
def test_every_measure_agrees_on_which_value_is_better(objective, better, worse):
    assert objective.lower_is_better == (better < worse)
    assert objective.loss(better) < objective.loss(worse)
    assert objective.speedup(better, worse) == 1.5
    assert objective.change(better, worse) == pytest.approx(1 / better)
    assert objective.change(worse, better) == pytest.approx(-1 / worse)


@pytest.mark.parametrize("objective", [TIME, RATE])
def test_a_loss_turns_back_into_its_value(objective):
    values = np.array([-1.5, 0.0, 2.0, np.nan])
    np.testing.assert_array_equal(objective.value_of(objective.loss(values)), values)


def test_a_change_without_a_ratio_is_a_share_of_the_old_value():
    assert (TIME.change(-4.0, -3.0), RATE.change(-4.0, -3.0)) == (0.25, -0.25)
    assert (TIME.change(0.0, 2.0), RATE.change(0.0, 2.0)) == (2.0, -2.0)


COSTS = "time_s time kernel_time time_ms_median latency_p99 p99_latency wall_s energy nvml_energy energy_mj cycles cost"
MORE_COSTS = "time_per_step cycles_per_element kernelTime compile_ms registers reduce_time us_per_call"
UNCERTAIN = (
    "gflops GFLOP/s speedup score value loss accuracy tokens_s gb_s flops_per_cycle ops_per_energy images_per_ms"
)
TURNED = (
    "time_saved saved_time energy_efficiency inverse_latency time_ratio speedup_time cost_reduction bytes tokens_ms"
)


@pytest.mark.parametrize(
    ("names", "direction"),
    [
        (COSTS, "min"),
        (MORE_COSTS, "min"),
        ("flops_per_s bytes_per_s mfu mbu", "max"),
        (UNCERTAIN, None),
        (TURNED, None),
    ],
)
def test_only_built_in_metrics_and_plain_costs_have_a_direction_of_their_own(names, direction):
    assert {name: certain_direction(name) for name in names.split()} == dict.fromkeys(names.split(), direction)


def test_a_direction_that_is_written_overrules_the_name():
    assert split_objective("energy:MAX") == ("energy", "max")
    assert split_objective("a:b:min") == ("a:b", "min")
    assert split_objective("a:b") == ("a:b", None)
