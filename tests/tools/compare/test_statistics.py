import numpy as np
import pytest

from mlagents_tf.tools.compare import statistics

TRIALS = 1000


def verdicts(draw_baseline, draw_candidate, trials=TRIALS):
    random = np.random.default_rng(0)
    pairs = ((draw_baseline(random), draw_candidate(random)) for _ in range(trials))
    return np.array([statistics.judge(a, b, 0.05 * abs(a.mean())).verdict for a, b in pairs])


def normal(centre, spread, seeds=5):
    return lambda random: random.normal(centre, spread, seeds)


@pytest.fixture
def no_seed_advice(monkeypatch):
    """Its search takes most of a simulation's time, and no verdict depends on it."""
    monkeypatch.setattr(statistics, "_seeds_needed", lambda *_: None)


@pytest.mark.usefixtures("no_seed_advice")
@pytest.mark.parametrize(
    "draw",
    [
        normal(100, 3),
        normal(100, 30),
        normal(0, 1),
        normal(-200, 20),
        lambda random: random.lognormal(0, 1, 5),
        lambda random: random.integers(2, size=5).astype(float),
    ],
    ids=["narrow", "wide", "near zero", "negative", "skewed", "solved or not"],
)
def test_identical_distributions_are_told_apart_at_most_one_time_in_twenty(draw):
    assert np.isin(verdicts(draw, draw), ["worse", "better"]).mean() <= 0.05


@pytest.mark.usefixtures("no_seed_advice")
@pytest.mark.parametrize("other", [normal(0, 3), normal(0, 1, seeds=30)], ids=["spreads", "seed counts"])
def test_the_error_rate_holds_between_unequal_sides(other):
    assert np.isin(verdicts(normal(0, 1), other, 3000), ["worse", "better"]).mean() <= 0.05


@pytest.mark.parametrize("centre", [100, 0.01, -200])
def test_a_drop_of_a_fifth_with_a_spread_of_three_percent_is_always_worse(centre):
    size = abs(centre)

    assert set(verdicts(normal(centre, 0.03 * size), normal(centre - 0.2 * size, 0.03 * size))) == {"worse"}


@pytest.mark.usefixtures("no_seed_advice")
def test_a_drop_as_large_as_the_margin_is_rarely_equivalent():
    assert (verdicts(normal(100, 1), normal(95, 1)) == "equivalent").mean() <= 0.05


@pytest.mark.parametrize(
    ("baseline", "candidate", "verdict"),
    [
        ([100], [0], "inconclusive"),
        ([100], [100], "inconclusive"),
        ([100] * 5, [0], "inconclusive"),
        ([1, 1], [0, 0], "inconclusive"),
        ([1] * 5, [0] * 5, "worse"),
        ([0] * 5, [1] * 5, "better"),
        ([0] * 5, [0] * 5, "equivalent"),
        ([100] * 5, [99] * 5, "equivalent"),
    ],
)
def test_verdicts_without_any_spread(baseline, candidate, verdict):
    baseline, candidate = np.array(baseline, float), np.array(candidate, float)

    assert statistics.judge(baseline, candidate, 0.05 * baseline.mean()).verdict == verdict


@pytest.mark.usefixtures("no_seed_advice")
def test_the_difference_has_the_interval_worked_by_hand():
    scores = np.array([1.0, 2, 3, 4, 5])  # Variance 2.5, so the standard error is 1; t(4) is 2.776.

    value, interval = statistics.difference(scores, scores + 10)

    assert (value, *interval) == pytest.approx((10, 7.2236, 12.7764), abs=1e-4)


def test_the_advised_number_of_seeds_settles_about_four_times_in_five(request):
    unit = np.array([-2, -1, 0, 1, 2]) / np.sqrt(2.5)
    advice = statistics.judge(100 + 10 * unit, 92 + 10 * unit, margin=5)
    request.getfixturevalue("no_seed_advice")

    repeats = verdicts(normal(100, 10, advice.seeds_needed), normal(92, 10, advice.seeds_needed))

    assert advice.verdict == "inconclusive"
    assert (repeats == "worse").mean() == pytest.approx(0.8, abs=0.06)


def test_no_number_of_seeds_settles_a_tie_without_a_margin():
    scores = np.array([-1.0, 0, 1])

    assert statistics.judge(scores, scores, margin=0).seeds_needed is None


def test_the_interquartile_mean_ignores_an_outlier():
    assert statistics.interquartile_mean(np.array([1.0, 2, 3, 4, 1000])).value == 3


@pytest.mark.parametrize("estimator", [statistics.mean, statistics.interquartile_mean])
def test_intervals_cover_the_truth_at_five_seeds(estimator):
    samples = np.random.default_rng(0).normal(size=(TRIALS, 5))

    low, high = np.array([estimator(sample).interval for sample in samples]).T

    assert ((low < 0) & (high > 0)).mean() == pytest.approx(0.95, abs=0.02)


def test_probability_of_improvement_counts_ties_as_half_and_is_never_certain():
    tied = statistics.probability_of_improvement(np.array([1.0, 2]), np.array([2.0, 3]))
    apart = statistics.probability_of_improvement(np.zeros(5), np.ones(5))

    assert tied.value == 3.5 / 4
    assert apart.value == apart.interval[1] == 1
    assert 0.5 < apart.interval[0] < 0.7
