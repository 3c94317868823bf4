"""The search on made-up returns, where the causes are known."""

import numpy as np
import pytest

from mlagents_tf.tools.compare.statistics import judge
from mlagents_tf.tools.explain.search import Search, most_experiments

NAMES = [f"d{index}" for index in range(20)]
SEEDS = 5


def search(effect, rng, names=NAMES, spread=1.0, **options):
    """As `explain` does it. Returns the causes, largest first, and the number of experiments."""
    done = {}

    def measure(flips, fresh):
        if (flips, fresh) not in done:
            done[flips, fresh] = effect(flips) + spread * rng.standard_normal(SEEDS)
        return done[flips, fresh]

    found = Search(names, measure, **options)
    if judge(measure(frozenset(), False), measure(frozenset(names), False), 0).verdict in ("better", "worse"):
        found.run()
    return sorted(found.causes, key=lambda cause: -abs(cause.effect.value)), len(done)


def test_a_cause_of_four_spreads_is_named_first_nine_times_in_ten():
    rng, hits, rounds = np.random.default_rng(0), 0, 400
    for _ in range(rounds):
        cause, size = rng.choice(NAMES), rng.choice([-4, 4])
        causes, _ = search(lambda flips, cause=cause, size=size: size * (cause in flips), rng)
        hits += [each.name for each in causes[:1]] == [cause]
    print(f"Named first in {hits} of {rounds}")
    assert hits >= 0.9 * rounds


def test_without_a_cause_one_is_claimed_at_most_once_in_twenty():
    rng, rounds = np.random.default_rng(1), 1000
    claims = sum(bool(search(lambda flips: 0.0, rng)[0]) for _ in range(rounds))
    print(f"Claimed in {claims} of {rounds}")
    assert claims <= 0.05 * rounds


@pytest.mark.parametrize("count, experiments", [(8, 9), (64, 12), (512, 15)])
def test_the_runs_grow_with_the_logarithm_of_the_candidates(count, experiments):
    names = [f"d{index}" for index in range(count)]
    causes, used = search(lambda flips: 1.0 * ("d5" in flips), np.random.default_rng(2), names, 0.01)
    assert [cause.name for cause in causes] == ["d5"]
    assert used == experiments <= most_experiments(count)


def test_two_separate_causes_get_their_own_effects():
    causes, _ = search(
        lambda flips: 3 * ("d17" in flips) + 2 * ("d4" in flips), np.random.default_rng(3), spread=0.05
    )
    assert [(cause.name, cause.together_with) for cause in causes] == [("d17", ()), ("d4", ())]
    assert [cause.effect.value for cause in causes] == pytest.approx([3, 2], abs=0.1)


@pytest.mark.parametrize("pair", [("d0", "d19"), ("d6", "d7")])
def test_causes_that_act_only_together_are_reported_so(pair):
    causes, _ = search(lambda flips: -2.0 * flips.issuperset(pair), np.random.default_rng(4), spread=0.05)
    assert {cause.name: cause.together_with for cause in causes} == {pair[0]: pair[1:], pair[1]: pair[:1]}
    assert [cause.effect.value for cause in causes] == pytest.approx([-2, -2], abs=0.1)


def test_a_difference_that_brings_the_cause_along_is_not_blamed_for_it():
    def effect(flips):
        return 1.0 * bool(flips & {"d2", "d9"})

    causes, _ = search(effect, np.random.default_rng(5), spread=0.02, needs={"d9": ["d2"]})
    assert [cause.name for cause in causes] == ["d2"]
