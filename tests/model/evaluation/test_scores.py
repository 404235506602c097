import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from model.core import calibration
from model.evaluation import resampling, scores

RANDOM = np.random.default_rng


def metrics(members, truth):
    means = {name: np.nanmean(each) for name, each in scores.statistics(members, truth).items()} | {"sample_rmse": 0}
    return {name: metric(means) for name, metric in scores.METRICS.items()}


def test_eq_21_to_23_leave_out_unknown_truths():
    found = metrics(np.array([[4.0, 1.0, 1.0], [3.0, 3.0, 3.0], [9.0, 9.0, 9.0]]), np.array([2.0, 0.0, np.nan]))
    assert (found["mae_kt"], found["bias_kt"], found["coverage95"]) == (2, 1, 0.5)
    assert (found["rmse_kt"], found["r2"]) == pytest.approx((4.5**0.5, -3.5))
    # 4/3 - 12/18 for the first, and 3 for the second.
    assert found["crps_kt"] == pytest.approx((2 / 3 + 3) / 2)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_the_librarys_crps_is_the_papers_double_sum(seed, count):
    truth, *members = RANDOM(seed).integers(0, 6, count + 1).astype(float)
    expected = np.mean([abs(x - truth) for x in members]) - np.mean([abs(x - y) for x in members for y in members]) / 2
    assert scores.crps(np.array([members]), np.array([truth])) == pytest.approx([expected])


@pytest.mark.parametrize("is_paired", [False, True])
def test_the_fair_crps_of_eight_members_is_that_of_their_distribution(is_paired):
    truth, members = RANDOM(0).normal(size=100_000), RANDOM(1).normal(size=(100_000, 8))
    if is_paired:
        members[:, 1::2] = -members[:, ::2]
    assert scores.fair_crps(members, truth).mean() == pytest.approx(1 / np.pi**0.5, rel=0.01)
    assert scores.crps(members, truth).mean() > 1.04 / np.pi**0.5


def test_an_overconfident_ensemble_shows_in_its_calibration_error_and_ranks():
    truth, members = RANDOM(0).normal(size=4000), RANDOM(1).normal(size=(4000, 200))
    levels = np.array(scores.LEVELS) / 100
    expected = np.mean(levels - (2 * stats.norm.cdf(stats.norm.ppf(0.5 + levels / 2) / 2) - 1))
    assert metrics(members / 2, truth)["calibration_error"] == pytest.approx(expected, abs=0.015)
    assert metrics(members, truth)["calibration_error"] < 0.02
    assert scores.rank_shares(members / 2, truth, 10)[0] == pytest.approx(stats.norm.cdf(-1.2816 / 2), abs=0.02)
    # Ties, and bins that do not divide the ranks, must not make a good ensemble look bad.
    assert scores.rank_shares(members[:, :8].round(), truth.round(), 5) == pytest.approx([0.2] * 5, abs=0.02)


def test_an_events_table():
    chance, outcome = np.array([0.9, 0.1, 0.5, 0.3, 0.0, 0.0]), np.array([1.0, 1, 0, 0, 0, 0])
    means = {name: each.mean() for name, each in scores.event_statistics(chance, outcome, 0.5).items()}
    assert {name: metric(means) for name, metric in scores.EVENT_METRICS.items()} == pytest.approx(
        {"brier_skill": 1 - 1.16 / 1.5, "hit_rate": 1 / 2, "precision": 1 / 3, "false_alarm_rate": 2 / 4}
    )


def test_the_roc_area_is_scikit_learns_with_ties():
    chance, storms = RANDOM(0).integers(0, 6, 300) / 5, np.arange(300) // 10
    outcome = RANDOM(1).random(300) < chance
    value, lower, upper = resampling.roc_area(chance, outcome, storms)
    assert lower < value == pytest.approx(roc_auc_score(outcome, chance)) and value < upper


def test_copies_of_a_storms_samples_neither_narrow_the_interval_nor_add_significance():
    errors = RANDOM(0).normal(0.3, 1, 60)

    def judge(copies):
        values, storms = errors.repeat(copies), np.arange(60).repeat(copies)
        found = resampling.bootstrap(
            pd.DataFrame({"x": values}), np.ones(len(values)), storms, {"x": lambda means: means["x"]}
        )
        return *found["x"], resampling.diebold_mariano_p(values, storms)

    test = stats.ttest_1samp(errors, 0)
    assert judge(1) == pytest.approx(judge(20))
    assert judge(1)[1:3] == pytest.approx(tuple(test.confidence_interval()), abs=0.03)
    assert judge(1)[3] == pytest.approx(test.pvalue)
    assert np.isnan(resampling.estimate(resampling.storm_counts(4) @ errors[:4])[1:]).all()


def test_calibration_mends_heavy_skewed_tails_on_new_cases_and_keeps_each_path():
    def cases(seed):
        errors = RANDOM(seed).standard_t(4, (6000, 2)) * [1, 2]
        members = 50 + RANDOM(seed + 1).normal(size=(6000, 2, 100))
        return members.astype(np.float32), 50 + np.where(errors > 0, 1.3, 0.8) * errors

    members, truth = cases(2)
    calibrated = calibration.apply_factors(members, calibration.fit_factors(*cases(0)))
    assert metrics(members, truth)["coverage95"] < 0.8
    lower, upper = scores.interval(calibrated)
    for outside in (truth < lower, truth > upper):
        assert outside.mean(axis=0) == pytest.approx([0.025, 0.025], abs=0.007)
    assert metrics(calibrated, truth)["calibration_error"] < 0.015
    assert (np.diff(np.take_along_axis(calibrated, members.argsort(kind="stable"), -1)) >= 0).all()


def test_a_few_cases_never_narrow_the_members_and_none_goes_negative():
    members = 1 + RANDOM(0).normal(size=(20, 3, 50)).astype(np.float32)
    factors = calibration.fit_factors(members, np.median(members, axis=-1))
    assert (factors == 1).all()
    np.testing.assert_allclose(calibration.apply_factors(members, factors), members.clip(min=0), atol=1e-6)
