import numpy as np

from tuitune.model.objective import Objective
from tuitune.model.race import Race, admit, radius

TIME = Objective("time_s", "min")


def race(true_values, random, noise=0.03, call_s=0.0):
    contest = Race(dict(enumerate(true_values * random.normal(1, noise, len(true_values)))), None, TIME, 0.02, 0)
    contest.calls_s = dict.fromkeys(range(len(true_values)), call_s)
    while not contest.is_settled and contest.rounds < 40:
        drift = random.uniform(0.95, 1.05) if call_s else random.uniform(0.7, 1.3)
        contest.record({row: true_values[row] * drift * random.normal(1, noise) for row in contest.next_round()})
    return contest.outcome()


def test_the_interval_holds_however_often_it_is_looked_at():
    draws = np.random.default_rng(0).normal(size=(400, 40))
    missed = sum(any(abs(row[:count].mean()) > radius(row[:count]) for count in range(1, 41)) for row in draws)
    assert missed <= 0.05 * len(draws)


def test_equal_candidates_rarely_have_a_winner_and_a_clear_lead_always_does():
    random = np.random.default_rng(0)
    assert sum(race(np.ones(2), random).kind == "winner" for _ in range(100)) <= 5
    outcomes = [race(np.array([1.1, 1.0, 1.1, 2.0]), random) for _ in range(30)]
    assert {(outcome.kind, outcome.best) for outcome in outcomes} == {("winner", 1)}
    assert all(outcome.measurements < 4 * outcome.rounds for outcome in outcomes), "the slow one drops out early"


def test_admission_is_generous_but_bounded():
    loss = np.array([9.0, 1.0, 1.4, 1.1, 1.2, 1.3, 5.0])
    assert admit(np.arange(7), loss, most=32) == [1, 3, 4, 5, 2]
    assert admit(np.arange(7), loss, most=2) == [1, 3]


def test_one_freak_measurement_does_not_shut_out_the_rest():
    assert len(admit(np.arange(8), np.array([0.3, *np.linspace(1, 1.1, 7)]), most=32)) == 8


def test_a_baseline_that_recovers_is_not_beaten():
    contest = Race({0: 1.0, 1: 1.0}, 0, TIME, 0.02, 0)
    for number in range(30):
        contest.record({0: (1.1 if number < 4 else 0.99) + number % 3 / 1000, 1: 1.0})
        if number == 3:
            assert contest.outcome().kind == "winner"
    assert contest.outcome().kind == "baseline"


def test_slow_finalists_end_early_only_on_a_plain_gap():
    random = np.random.default_rng(0)

    def outcomes(true_values):
        return [race(np.array(true_values), random, call_s=5.0) for _ in range(200)]

    assert {(each.kind, each.best, each.rounds) for each in outcomes([2.0, 1.0])} == {("winner", 1, 1)}
    assert sum(each.kind == "winner" for each in outcomes([1.0, 1.0])) <= 10
    assert {each.best for each in outcomes([1.15, 1.0])} == {1}
