"""Which of many differences account for a gap, by bisection and then confirmation on fresh seeds.

Flipping the candidates one after another leads from the baseline to the candidate. Bisecting that path finds
a large step in log2(n) experiments. The step's difference is a suspect until other seeds confirm it; it then
stays flipped while the search goes on for what is left of the gap.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlagents_tf.tools.compare import statistics
from mlagents_tf.tools.compare.statistics import Estimate

Flips = frozenset[str]
Measure = Callable[[Flips, bool], np.ndarray]
"""Each seed's final return with these differences flipped: on the search's seeds, or else on fresh ones."""

MAX_ROUNDS = 4
_ENOUGH = 0.15
"""The search ends when less than this share of the gap is left."""


class Cause(NamedTuple):
    name: str
    effect: Estimate
    """On fresh seeds, of flipping it in the baseline, or on top of `together_with`."""
    together_with: tuple[str, ...] = ()
    """What it needs in order to act. Each of a pair that acts only jointly bears the pair's effect."""


def experiments_per_cause(candidates: int) -> int:
    """As a rule: the bisection, the confirmation, and its effect alone or the next round's start."""
    return math.ceil(math.log2(max(candidates, 1))) + 3


def most_experiments(candidates: int) -> int:
    """Both sides on both sets of seeds, and every round with a second bisection for a partner."""
    return 4 + min(MAX_ROUNDS, candidates) * 2 * experiments_per_cause(candidates)


def paired(before: np.ndarray, after: np.ndarray) -> Estimate:
    """Both ran on the same seeds, which often share their luck."""
    return statistics.mean(after - before)


class Search:
    """`causes` is right at any moment, so `measure` may raise to end the search early.

    Args:
        needs: a difference that brings others along when flipped, which come before it in `candidates`.
    """

    def __init__(
        self, candidates: Sequence[str], measure: Measure, needs: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self._candidates, self._measure, self._needs = list(candidates), measure, needs or {}
        self._all = frozenset(candidates)
        self._gap = self._mean(self._all) - self._mean(frozenset())
        self.causes: list[Cause] = []

    @property
    def closing(self) -> Flips:
        return frozenset(cause.name for cause in self.causes)

    def run(self) -> None:
        for _ in range(MAX_ROUNDS):
            rest = [name for name in self._candidates if name not in self.closing]
            if not rest or (self.causes and not self._is_much_left()):
                return
            self._measure(self._all, True)  # What is left unexplained is measured against this.
            if not self._try_suspect(rest):
                return

    def _try_suspect(self, rest: list[str]) -> bool:
        base, index = self.closing, self._bisect(self.closing, rest)
        suspect = rest[index]
        if any(self._confirm(name) for name in (*self._needs.get(suspect, ()), suspect) if name in rest):
            return True
        if not index:
            return False
        # It acted on the path but not by itself, so it needs one of those before it.
        partner = rest[self._bisect(base | {suspect}, rest[:index])]
        if self._confirm(partner):
            return True
        effect = self._effect(base, {partner, suspect})
        if self._acts(effect):
            self.causes += [Cause(partner, effect, (suspect,)), Cause(suspect, effect, (partner,))]
        return self._acts(effect)

    def _bisect(self, base: Flips, path: list[str]) -> int:
        """The index of the difference at which the half with the larger share of the gap ends up."""
        low, high = 0, len(path)
        while high - low > 1:
            middle = (low + high) // 2
            start, between, end = (self._mean(base | set(path[:count])) for count in (low, middle, high))
            is_first_larger = ((between - start) - (end - between)) * self._gap >= 0
            low, high = (low, middle) if is_first_larger else (middle, high)
        return low

    def _confirm(self, name: str) -> bool:
        """Add it to the causes if it moves the result on top of them."""
        earlier = tuple(cause.name for cause in self.causes)
        if not self._acts(added := self._effect(self.closing, {name})):
            return False
        self.causes.append(Cause(name, added, earlier))
        needed = tuple(each for each in self._needs.get(name, ()) if each in earlier)
        if self._acts(alone := self._effect(frozenset(needed), {name})):
            self.causes[-1] = Cause(name, alone, needed)
        return True

    def _is_much_left(self) -> bool:
        """Judged on both sets of seeds."""
        closed, whole = (
            np.concatenate([self._measure(flips, fresh) for fresh in (False, True)])
            for flips in (self.closing, self._all)
        )
        left = paired(closed, whole)
        return self._acts(left) and left.value / self._gap > _ENOUGH

    def _mean(self, flips: Flips) -> float:
        return float(self._measure(flips, False).mean())

    def _effect(self, base: Flips, names: set[str]) -> Estimate:
        return paired(self._measure(base, True), self._measure(base | names, True))

    def _acts(self, effect: Estimate) -> bool:
        """Its whole interval lies on the gap's side of zero."""
        return effect.interval is not None and min(end * self._gap for end in effect.interval) > 0
