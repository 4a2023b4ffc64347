import numpy as np
import pytest
from hypothesis import given, strategies
from scipy import stats

from clearnav.evaluate import ablation
from clearnav.evaluate.statistics import holm, mean_difference, paired_difference, rate_interval, signed_rank
from tests.support import rngs

# The success columns of the paper's Table I.
BASELINE = "89.8 94.5 87.5 90.6 91.4 89.1 87.5 90.6 87.5 90.6 87.5 100 91.4 92.2 89.1 90.6 87.5 87.5"
CLEARNAV = "96.1 99.2 95.3 96.9 99.2 99.2 99.2 96.9 92.2 99.2 93.8 100 99.2 99.2 100 94.5 98.4 89.1"


def test_the_papers_table_gives_the_papers_test():
    test = signed_rank(*(np.array(column.split(), float) for column in (CLEARNAV, BASELINE)))
    assert (test["wins"], test["losses"], test["ties"], test["method"]) == (17, 0, 1, "normal")
    assert f"{test['p']:.1e}" == "2.9e-04"


@pytest.mark.parametrize(("wins", "p"), [(0, 1), (1, 1), (2, 0.5), (5, 1 / 16), (13, 2**-12)])
def test_a_few_wins_have_the_chance_of_so_many_heads(wins, p):
    assert signed_rank([*range(1, wins + 1), 0, 0], [0] * (wins + 2)) == {
        "wins": wins,
        "losses": 0,
        "ties": 2,
        "p": pytest.approx(p),
        "method": "exact",
    }


@given(rngs, strategies.integers(2, 10))
def test_the_exact_test_is_scipys_and_the_same_both_ways_round(rng, count):
    a, b = rng.normal(size=(2, count))
    assert signed_rank(a, b)["p"] == signed_rank(b, a)["p"] == pytest.approx(stats.wilcoxon(a, b).pvalue)


def test_holm_steps_down_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1, 1] and holm([]) == []


@pytest.mark.parametrize(("hits", "count"), [(0, 1), (1, 1), (3, 8), (0, 128), (128, 128)])
def test_the_interval_is_wilsons_where_scenes_tell_nothing(hits, count):
    wilson = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert rate_interval(np.arange(count) < hits) == pytest.approx(100 * np.array(wilson), abs=1e-4)


def test_intervals_cover_the_truth_when_failures_share_scenes():
    rng = np.random.default_rng(0)
    chance = rng.beta(1.6, 0.4, (400, 2, 4, 16)).repeat(8, -1)  # of each scene, with a mean of 0.8
    draws = rng.random(chance.shape) < chance
    rates = [rate_interval(first) for first, _ in draws]
    gaps = [paired_difference(*both) for both in draws] + [mean_difference(*both.astype(float)) for both in draws]
    assert np.mean([low < 80 < high for low, high in rates]) == pytest.approx(0.95, abs=0.03)
    assert np.mean([gap["low"] < 0 < gap["high"] for gap in gaps]) == pytest.approx(0.95, abs=0.03)


def test_an_ablation_compares_runs_and_copes_with_one_or_with_equal_ones():
    def summary(**arms):
        rest = {"policy": "p", "suite": "static", "flights": 1, "collisions": {}}
        scores = {arm: [dict.fromkeys(ablation.SHOWN, x) | rest for x in runs] for arm, runs in arms.items()}
        document = ablation.summarise(scores, 1)
        assert len(ablation.tables(document)[0].rows) == len(arms)
        return document["comparisons"][0]

    row = summary(none=[1, 2, 3], all=[5, 6, 7])
    assert (row["difference"], row["low"], row["p_holm"]) == pytest.approx((4, 1.733, 3 * 0.00805), rel=0.01)
    assert summary(none=[1], all=[2])["low"] is None and summary(none=[1, 1], all=[1, 1])["p"] == 1
