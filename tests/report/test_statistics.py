import numpy as np
import pytest
from scipy import stats

from mc2_tasks.report.statistics import sign_flip
from mc2_tasks.report.statistics.intervals import holm, interval
from mc2_tasks.report.statistics.paired import Paired


@pytest.mark.parametrize(
    ("right", "items", "expected"),
    [(50, 100, (0.4038, 0.5962)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))],
)
def test_wilson_interval(right, items, expected):
    assert interval(right, items) == pytest.approx(expected, abs=1e-4)


def test_mcnemar_counts_only_the_items_on_which_runs_differ():
    paired = Paired.of([True] + [False] * 7 + [True] * 12, [False] + [True] * 19)
    assert (paired.wins, paired.losses, paired.difference) == (1, 7, -0.3)
    assert paired.p_value("less") == pytest.approx(9 / 256)
    assert paired.p_value() == pytest.approx(18 / 256)
    assert Paired.of([True], [True]).p_value() == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_the_sign_flip_test_is_scipys_exact_permutation_test():
    gains = np.random.default_rng(0).normal(-0.5, 1, 12)
    for side in ("less", "two-sided"):
        exact = stats.permutation_test(
            [gains], np.sum, permutation_type="samples", alternative=side
        )
        assert sign_flip.p_value(gains, side) == pytest.approx(exact.pvalue, rel=0.15)


def test_a_p_value_too_small_for_the_draws_is_bounded_from_above():
    exact = Paired.of([0] * 60 + [1] * 10, [1] * 60 + [0] * 10).p_value("less")
    assert exact < sign_flip.p_value(np.array([-1.0] * 60 + [1.0] * 10), "less") < 10 * exact


def test_the_exact_test_flips_whole_clusters_of_any_size():
    gains = np.array([-5.0, -3, -3, 2, -1, 1, -1, 0])
    for side in ("less", "two-sided"):
        exact = stats.permutation_test(
            [gains], np.sum, permutation_type="samples", alternative=side
        )
        assert sign_flip.exact_p_value(gains, side) == pytest.approx(exact.pvalue)
