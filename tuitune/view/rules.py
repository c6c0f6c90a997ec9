"""A short rule on the parameters that tells a group of failures from the sound candidates.

Many rules are tried, so one is kept only if chance would hardly give any of them so good a fit.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuitune.model.candidate import Status
from tuitune.model.columns import Floats, Mask, Rows
from tuitune.model.table import Table
from tuitune.model.text import one_line
from tuitune.view.fields import Field, fields_of

MIN_FAILURES = 3
# The search runs on a sample; the counts that are shown come from all rows.
MAX_SAMPLED = 3000
# A rule must cover this share of its group, and of what it names this share must have failed.
MIN_COVERAGE = 0.8
MIN_PRECISION = 0.9
# The chance that any of the rules tried fits this well by luck.
SIGNIFICANCE = 0.01
# Pairs are made of this many parameters, and products of more of fewer: those that bear most on the failure.
MOST_IN_PAIRS = 14
MOST_IN_PRODUCTS = 8
MAX_FACTORS = 4
MAX_EQUALITIES = 64
# A second or third condition is sought for so many of the best first ones.
BEAM = 4
MAX_CONDITIONS = 3
_OPPOSITE = {">": "<=", "<": ">=", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class Condition:
    # A product of these; or with `modulo`, the first modulo the product of the rest.
    names: tuple[str, ...]
    operator: str
    value: Any
    modulo: bool = False

    def text(self, negated: bool = False) -> str:
        product = " * ".join(self.names[self.modulo :])
        left = f"{self.names[0]} % {product if len(self.names) == 2 else f'({product})'}" if self.modulo else product
        value = int(self.value) if isinstance(self.value, float) and self.value.is_integer() else self.value
        return f"{left} {_OPPOSITE[self.operator] if negated else self.operator} {value!r}"


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    covered: int
    # Sound candidates that the rule also holds for.
    excluded: int

    @property
    def text(self) -> str:
        return one_line(" and ".join(condition.text() for condition in self.conditions))

    @property
    def constraint(self) -> str:
        """The rule's negation, for a study's `constraints`."""
        return " or ".join(condition.text(negated=True) for condition in self.conditions)

    def in_words(self, group_size: int) -> str:
        return f"{self.text}: covers {self.covered:,} of {group_size:,}, and {self.excluded:,} sound"


class _Rows:
    """Some rows' parameters and workload values."""

    def __init__(self, fields: dict[str, Field], rows: Rows) -> None:
        self.fields = fields
        self.codes = {name: field.values()[rows] for name, field in fields.items()}

    def numbers(self, name: str) -> Floats:
        coded = self.fields[name].coded
        assert coded is not None
        numbers: Floats = coded.numbers()[self.codes[name]]
        return numbers

    def quantity(self, names: tuple[str, ...], modulo: bool = False) -> Floats:
        with np.errstate(all="ignore"):
            product: Floats = np.prod([self.numbers(name) for name in names[modulo:]], axis=0)
            return np.mod(self.numbers(names[0]), product) if modulo else product

    def holds(self, condition: Condition) -> Mask:
        if condition.operator in "<>":
            values = self.quantity(condition.names)
            beyond: Mask = values > condition.value if condition.operator == ">" else values < condition.value
            return beyond
        if condition.modulo:
            return self.quantity(condition.names, modulo=True) > 0
        coded = self.fields[condition.names[0]].coded
        assert coded is not None
        equal: Mask = self.codes[condition.names[0]] == coded.values.index(condition.value)
        return equal if condition.operator == "==" else ~equal


def find_rule(table: Table, failures: Rows) -> Rule | None:
    sound = np.flatnonzero(table.having([Status.OK]))
    if len(failures) < MIN_FAILURES or not len(sound):
        return None
    fields = {field.label: field for field in fields_of(table).values() if field.kind in ("param", "workload")}
    random = np.random.default_rng(0)
    samples = [
        rows if len(rows) <= MAX_SAMPLED else random.choice(rows, MAX_SAMPLED, False) for rows in (failures, sound)
    ]
    search = _Search(_Rows(fields, np.concatenate(samples)), len(samples[0]), len(failures), len(sound))
    if not (conditions := search.best()):
        return None
    covered, excluded = (
        int(np.count_nonzero(np.all([_Rows(fields, rows).holds(each) for each in conditions], axis=0)))
        for rows in (failures, sound)
    )
    fits = covered >= MIN_COVERAGE * len(failures) and covered >= MIN_PRECISION * (covered + excluded)
    return Rule(conditions, covered, excluded) if fits else None


class _Search:
    def __init__(self, rows: _Rows, sampled_failures: int, failures: int, sound: int) -> None:
        self.rows = rows
        self.size = len(next(iter(rows.codes.values()), ()))
        self.failed = np.arange(self.size) < sampled_failures
        # How many rows of the run each sampled one stands for.
        self.weights = np.where(self.failed, failures / sampled_failures, sound / max(self.size - sampled_failures, 1))
        self.failures = failures
        self.tried = 0

    def best(self) -> tuple[Condition, ...]:
        if not self.size:
            return ()
        self._choose_quantities()
        beam: list[tuple[tuple[Condition, ...], Mask]] = [((), np.ones(self.size, np.bool_))]
        best: tuple[Condition, ...] = ()
        least_error, choices = math.inf, 1.0
        for _ in range(MAX_CONDITIONS):
            self.tried = 0
            found = [
                (error, (*conditions, condition), within)
                for conditions, within in beam
                for error, condition in self._conditions(within)
            ]
            choices *= max(self.tried / len(beam), 1)
            found.sort(key=lambda each: (round(each[0], 6), sum(map(self._length, each[1]))))
            error, conditions, within = found[0] if found else (math.inf, (), beam[0][1])
            # A longer rule has to be clearly better.
            if error < 0.5 * least_error and self._is_significant(within & self.rows.holds(conditions[-1]), choices):
                best, least_error = conditions, error
            if least_error == 0 or not found:
                break
            # To build on, a condition must keep the group, and leave the sound ones to the next.
            keeping = self._widest(beam)
            beam = list({mask.tobytes(): (conditions, mask) for conditions, mask in keeping[::-1]}.values())[::-1]
            if not (beam := sorted(beam, key=lambda each: self._error(each[1], missed_weight=20))[:BEAM]):
                break
        return best

    def _choose_quantities(self) -> None:
        names = [name for name, codes in self.rows.codes.items() if (codes >= 0).all()]
        names.sort(key=lambda name: -self._bearing(name))
        self.varying = [name for name in names if len(np.unique(self.rows.codes[name])) > 1]
        numeric = [name for name in names if name.isidentifier() and np.isfinite(self.rows.numbers(name)).all()]
        whole = [
            name for name in numeric if (self.rows.numbers(name) % 1 == 0).all() and self.rows.numbers(name).min() > 0
        ]
        factors = [name for name in numeric if name in self.varying and self.rows.numbers(name).min() >= 0]
        products: list[tuple[str, ...]] = [
            (name,) for name in self.varying if np.isfinite(self.rows.numbers(name)).all()
        ]
        products += itertools.combinations(factors[:MOST_IN_PAIRS], 2)
        for count in range(3, MAX_FACTORS + 1):
            products += itertools.combinations(factors[:MOST_IN_PRODUCTS], count)
        order = list(self.rows.fields)
        products = [tuple(sorted(each, key=order.index)) for each in products]
        # Each product's distinct values, and every row's place among them.
        self.products = {each: np.unique(self.rows.quantity(each), return_inverse=True) for each in products}
        divisors = [name for name in whole if name in self.varying][:MOST_IN_PAIRS]
        dividends = [*divisors, *(name for name in whole if name not in self.varying)][: 2 * MOST_IN_PAIRS]
        moduli: list[tuple[str, ...]] = [(left, right) for left in dividends for right in divisors if left != right]
        moduli += [
            (left, *pair)
            for left in dividends[:MOST_IN_PAIRS]
            for pair in itertools.combinations(divisors[:6], 2)
            if left not in pair
        ]
        tests = [Condition(each, "!=", 0, modulo=True) for each in moduli]
        for name in self.varying:
            coded, codes = self.rows.fields[name].coded, np.unique(self.rows.codes[name])
            if coded is not None and len(codes) <= MAX_EQUALITIES:
                operators = ("==", "!=") if len(codes) > 2 else ("==",)
                tests += [Condition((name,), operator, coded.values[code]) for code in codes for operator in operators]
        # Tests that split the rows alike are one choice, made by the simplest.
        masks = {self.rows.holds(test).tobytes(): test for test in sorted(tests, key=lambda each: -self._length(each))}
        self.tests = list(masks.values())
        self.test_masks = np.array([np.frombuffer(mask, np.bool_) for mask in masks], np.float32).reshape(-1, self.size)

    def _length(self, condition: Condition) -> float:
        """Of rules that fit alike the shortest is kept, but a tile that does not divide the problem says why."""
        divides_workload = condition.modulo and self.rows.fields[condition.names[0]].kind == "workload"
        # "A < 16" also speaks of values that were not tried, and "A == 8" does not.
        coded = self.rows.fields[condition.names[0]].coded
        names_one_of_many = condition.operator in ("==", "!=") and coded is not None and len(coded.values) > 2
        return len(condition.names) - 1.5 * divides_workload + 0.1 * names_one_of_many

    def _bearing(self, name: str) -> float:
        """How differently the failures and the sound rows are spread over a parameter's values."""
        _, places = np.unique(self.rows.codes[name], return_inverse=True)
        shares = [
            np.bincount(places[rows], minlength=places.max() + 1) / rows.sum() for rows in (self.failed, ~self.failed)
        ]
        return float(np.abs(shares[0] - shares[1]).sum())

    def _error(self, holds: Mask, missed_weight: float = 1.0) -> float:
        return float(
            missed_weight * self.weights[self.failed & ~holds].sum() + self.weights[~self.failed & holds].sum()
        )

    def _conditions(self, within: Mask, missed_weight: float = 1.0) -> Iterator[tuple[float, Condition]]:
        """The best condition of each form, to add to a rule that holds `within`, and the error with it."""
        # Each row that the condition takes in lowers the error if it failed, and raises it if it is sound.
        costs = np.where(self.failed, -missed_weight * self.weights, self.weights) * within
        base = missed_weight * self.failures
        self.tried += len(self.tests)
        yield from zip(np.abs(base + self.test_masks @ costs).tolist(), self.tests, strict=True)
        for names, (values, places) in self.products.items():
            below = np.cumsum(np.bincount(places, costs, len(values)))
            if len(values) > 1:
                self.tried += 2 * (len(values) - 1)
                cut = int(np.argmax(below[:-1]))
                yield abs(base + below[-1] - below[cut]), Condition(names, ">", float(values[cut]))
                cut = len(values) - 2 - int(np.argmin(below[-2::-1]))
                yield abs(base + below[cut]), Condition(names, "<", float(values[cut + 1]))

    def _widest(self, beam: list[tuple[tuple[Condition, ...], Mask]]) -> list[tuple[tuple[Condition, ...], Mask]]:
        found = [
            (error, conditions, within, condition)
            for conditions, within in beam
            for error, condition in self._conditions(within, 20)
        ]
        found.sort(key=lambda each: (round(each[0], 6), self._length(each[3])))
        return [((*conditions, new), within & self.rows.holds(new)) for _, conditions, within, new in found[: 4 * BEAM]]

    def _is_significant(self, holds: Mask, choices: float) -> bool:
        """Fisher's exact test, with Bonferroni's correction for the rules that could have been chosen."""
        failures, named = int(self.failed.sum()), int(holds.sum())

        def log_ways(total: int, chosen: int) -> float:
            return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)

        chance = sum(
            math.exp(
                log_ways(failures, hits) + log_ways(self.size - failures, named - hits) - log_ways(self.size, named)
            )
            for hits in range(int((holds & self.failed).sum()), min(failures, named) + 1)
        )
        return chance * choices < SIGNIFICANCE
