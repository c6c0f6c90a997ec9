"""Finds a short rule on the parameters that separates a group of failures from the candidates that passed.

Many rules are tried, so one is kept only if so good a fit is very unlikely to arise by chance among them.
"""

import enum
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuitune.model.candidate import Status
from tuitune.model.columns import Floats, Mask, Rows
from tuitune.model.table import Table
from tuitune.model.text import one_line
from tuitune.query.fields import Field, with_items

MIN_FAILURES = 3
# The search runs on a sample; the counts that are shown come from all rows.
MAX_SAMPLED = 5000
# A rule must match MIN_COVERAGE of its group, and MIN_PRECISION of the rows that it matches must have failed.
MIN_COVERAGE = 0.8
# Matching this many failures is also enough, if they are at least half of the group.
MANY_COVERED = 30
MIN_PRECISION = 0.9
# The largest accepted probability that any of the rules tried fits this well by chance.
SIGNIFICANCE = 0.01
# How many parameters are combined in pairs, and in longer products. Those most related to the failure are used.
MOST_IN_PAIRS = 14
MOST_IN_PRODUCTS = 8
MAX_FACTORS = 4
MAX_EQUALITIES = 64
# The beam's width: how many of the best partial rules are extended with another condition.
BEAM = 8
# The cost of a failure that a rule misses, relative to a passing row that it matches. It is low for the final rule,
# which should rather match too little than too much, and high for drafts that further conditions will narrow.
FINAL_MISS_COST = 0.5
BEAM_MISS_COSTS = (2.0, 8.0)
CLEARLY_BETTER = 0.75
# Each name in a rule raises its error by this share, so that the short one wins a close call.
COST_OF_A_NAME = 0.25
MAX_CONDITIONS = 4
MAX_NAMES = 6
_OPPOSITE = {">": "<=", "<": ">=", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class Condition:
    # The left side is the product of these. With `modulo`, it is the first modulo the product of the rest.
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
    # The number of passing candidates that the rule also matches.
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


class NoRule(enum.Enum):
    TOO_FEW_ROWS = enum.auto()
    NONE_FITS = enum.auto()


@dataclass(frozen=True)
class _Draft:
    error: float
    conditions: tuple[Condition, ...]
    holds: Mask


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


def seek_rule(table: Table, failures: Rows) -> Rule | NoRule:
    # In a run that was only to compile, a candidate has passed once it has compiled.
    sound = np.flatnonzero(table.having([Status.OK, Status.COMPILED] if table.facts.compiled else [Status.OK]))
    if len(failures) < MIN_FAILURES or not len(sound):
        return NoRule.TOO_FEW_ROWS
    fields = {field.label: field for field in with_items(table).values() if field.kind in ("param", "workload")}
    random = np.random.default_rng(0)
    samples = [
        rows if len(rows) <= MAX_SAMPLED else random.choice(rows, MAX_SAMPLED, False) for rows in (failures, sound)
    ]
    search = _Search(_Rows(fields, np.concatenate(samples)), len(samples[0]), len(failures), len(sound))
    conditions = search.best()
    no_rule = NoRule.TOO_FEW_ROWS if search.lacks_rows else NoRule.NONE_FITS
    if not conditions:
        return no_rule
    covered, excluded = (
        int(np.count_nonzero(np.all([_Rows(fields, rows).holds(each) for each in conditions], axis=0)))
        for rows in (failures, sound)
    )
    return Rule(conditions, covered, excluded) if _fits(covered, excluded, len(failures)) else no_rule


def _fits(covered: int, excluded: int, failures: int) -> bool:
    needed = min(MIN_COVERAGE * failures, max(MANY_COVERED, failures / 2))
    return covered >= needed and covered >= MIN_PRECISION * (covered + excluded)


def _is_operand(name: str) -> bool:
    return re.sub(r"\[\d+\]$", "", name).isidentifier()


class _Search:
    def __init__(self, rows: _Rows, sampled_failures: int, failures: int, sound: int) -> None:
        self.rows = rows
        self.size = len(next(iter(rows.codes.values()), ()))
        self.failed = np.arange(self.size) < sampled_failures
        # How many rows of the run each sampled one stands for.
        self.weights = np.where(self.failed, failures / sampled_failures, sound / max(self.size - sampled_failures, 1))
        self.failures = failures
        # Whether there are too few rows to tell a rule that fits, or even a perfect short one, from chance.
        self.lacks_rows = False
        self.tried = 0

    def best(self) -> tuple[Condition, ...]:
        if not self.size:
            return ()
        self._choose_quantities()
        beam = [_Draft(0.0, (), np.ones(self.size, np.bool_))]
        best: tuple[Condition, ...] = ()
        least_error, choices = math.inf, 1.0
        for _ in range(MAX_CONDITIONS):
            self.tried = 0
            if not (drafts := self._extended(beam, FINAL_MISS_COST, 1)):
                break
            choices *= max(self.tried / len(beam), 1)
            holds = drafts[0].holds
            if len(drafts[0].conditions) == 1:
                self.lacks_rows = not self._is_significant(self.failed, choices)
            if _fits(int((holds & self.failed).sum()), int((holds & ~self.failed).sum()), int(self.failed.sum())):
                self.lacks_rows |= not self._is_significant(holds, choices)
            # A longer rule has to be clearly better.
            if drafts[0].error < CLEARLY_BETTER * least_error and self._is_significant(holds, choices):
                best, least_error = drafts[0].conditions, drafts[0].error
            if least_error < 0.01 or len(drafts[0].conditions) == MAX_CONDITIONS:
                break
            # A draft should still match the whole group. The next condition can remove the passing rows that it
            # matches.
            beam = [draft for miss_cost in BEAM_MISS_COSTS for draft in self._extended(beam, miss_cost, BEAM)]
        return best

    def _extended(self, beam: list[_Draft], miss_cost: float, most: int) -> list[_Draft]:
        """Adds one condition to each draft, and returns the best `most` results that match different rows."""
        found = [(error, draft, new) for draft in beam for error, new in self._conditions(draft.holds, miss_cost)]
        found = [each for each in found if sum(len(one.names) for one in (*each[1].conditions, each[2])) <= MAX_NAMES]
        found.sort(key=lambda each: self._merit(each[0], (*each[1].conditions, each[2])))
        kept: dict[bytes, _Draft] = {}
        for error, draft, new in found:
            holds = draft.holds & self.rows.holds(new)
            kept.setdefault(holds.tobytes(), _Draft(error, (*draft.conditions, new), holds))
            if len(kept) == most:
                break
        return list(kept.values())

    def _merit(self, error: float, conditions: tuple[Condition, ...]) -> float:
        return (round(error, 2) + 0.01) * (1 + COST_OF_A_NAME * sum(map(self._length, conditions)))

    def _choose_quantities(self) -> None:
        names = [name for name, codes in self.rows.codes.items() if (codes >= 0).all()]
        names.sort(key=lambda name: -self._bearing(name))
        self.varying = [name for name in names if len(np.unique(self.rows.codes[name])) > 1]
        numeric = [name for name in names if _is_operand(name) and np.isfinite(self.rows.numbers(name)).all()]
        whole = [
            name for name in numeric if (self.rows.numbers(name) % 1 == 0).all() and self.rows.numbers(name).min() > 0
        ]
        factors = [name for name in numeric if name in self.varying and self.rows.numbers(name).min() > 0]
        products: list[tuple[str, ...]] = [
            (name,) for name in self.varying if np.isfinite(self.rows.numbers(name)).all()
        ]
        products += itertools.combinations(factors[:MOST_IN_PAIRS], 2)
        for count in range(3, MAX_FACTORS + 1):
            products += itertools.combinations(factors[:MOST_IN_PRODUCTS], count)
        order = list(self.rows.fields)
        products = [tuple(sorted(each, key=order.index)) for each in products]
        # Each product's distinct values, and every row's index among them.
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
        # Of tests that split the rows in the same way, keep only the simplest.
        masks = {self.rows.holds(test).tobytes(): test for test in sorted(tests, key=lambda each: -self._length(each))}
        self.tests = list(masks.values())
        self.test_masks = np.array([np.frombuffer(mask, np.bool_) for mask in masks], np.float32).reshape(-1, self.size)

    def _length(self, condition: Condition) -> float:
        """Returns a condition's length, which decides between rules that fit equally well.

        A tile that does not divide the problem size counts as short, because that explains the failure.
        """
        dividend, *divisors = (self.rows.fields[name].kind for name in condition.names)
        divides_workload = condition.modulo and dividend == "workload" and "param" in divisors
        # Prefer "A < 16" to "A == 8", because it also covers values that were not tried.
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

    def _conditions(self, within: Mask, miss_cost: float) -> Iterator[tuple[float, Condition]]:
        """Yields the best condition of each form to add to a rule that matches `within`, with the resulting error."""
        # Each row that the condition matches lowers the error if it failed, and raises it if it passed.
        costs = np.where(self.failed, -miss_cost * self.weights, self.weights) * within
        base = miss_cost * self.failures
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
