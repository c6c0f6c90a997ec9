import numpy as np
import pytest

from tuitune.model.objective import Objective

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
