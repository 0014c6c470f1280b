import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pqtls.analysis.store.evidence import Block, HostState, write_block
from pqtls.analysis.tables.statistics.percentiles import (
    Estimate,
    binomial_cdf,
    drift,
    interval_ranks,
    percentile,
    two_humps,
)
from pqtls.analysis.tables.warnings import busy_host, host_warnings
from tests.support.manifests import typed

samples = st.lists(st.floats(0.01, 1e5), min_size=1, max_size=300).map(np.sort)
percents = st.sampled_from([50, 95, 99])


@given(samples, percents)
def test_percentiles_are_numpys_and_lie_in_their_intervals(sample, percent):
    found = percentile(sample, percent)
    if len(sample) < {50: 1, 95: 20, 99: 100}[percent]:
        assert found == Estimate()
    else:
        assert found.value == pytest.approx(np.percentile(sample, percent))
        assert (found.low or 0) <= found.value <= (found.high or math.inf)


@given(st.integers(1, 3000), percents)
def test_intervals_are_those_of_scipys_quantile_test(n, percent):
    expected = stats.quantile_test(np.arange(1, n + 1), p=percent / 100).confidence_interval(0.95)
    ranks = [rank if 1 <= rank <= n else math.nan for rank in interval_ranks(n, percent)]
    np.testing.assert_equal(ranks, [expected.low, expected.high])


def test_the_interval_covers_the_true_percentile_of_a_long_tail():
    draws = np.sort(np.random.default_rng(1).exponential(size=(2000, 200)))
    for percent in (50, 95):
        truth = -math.log(1 - percent / 100)
        found = [percentile(sample, percent) for sample in draws]
        assert 0.94 < np.mean([each.low <= truth <= each.high for each in found]) < 0.99


def test_what_falls_on_a_time_out_is_empty():
    sample = np.array([*range(1, 95), *[math.inf] * 6])
    assert percentile(sample, 50) == Estimate(50.5, 40, 61)
    assert percentile(sample, 95) == Estimate(None, 90, None)


@pytest.mark.parametrize("shape", ["normal", "uniform", "exponential", "lognormal"])
def test_steady_one_humped_samples_raise_no_alarm(shape):
    draws = getattr(np.random.default_rng(2), shape)(size=(300, 100)) + 5
    assert sum(bool(two_humps(np.sort(sample)) or drift(sample)) for sample in draws) <= 3


def test_two_humps_and_drift_are_found():
    random = np.random.default_rng(3)
    sample = np.concatenate([random.normal(2, 0.05, 70), random.normal(3, 0.05, 70)])
    assert drift(sample) == pytest.approx((2, 3), abs=0.05)
    mixed = random.permutation(sample[:100])
    assert drift(mixed) is None
    assert two_humps(np.sort(mixed)) == pytest.approx((2, 3), abs=0.05)


def test_the_labs_own_work_does_not_make_a_host_busy():
    def warned(busy_s):
        host = HostState(seconds=10, cpus=2, busy_s=busy_s, client_cpu_s=5, server_cpu_s=5)
        return list(busy_host([Block("", 0, 0, 0, host, ())]))

    assert not warned(11)
    assert "1.0 of its 2 cores" in warned(20)[0]


@pytest.mark.parametrize(
    ("stolen_s", "said"), [(None, None), (0.1, None), (0.6, "other guests took 30 %")]
)
def test_time_that_a_hypervisor_took_is_named_though_the_cores_were_mostly_idle(stolen_s, said):
    host = HostState(10, 2, busy_s=2, client_cpu_s=0.7, server_cpu_s=0.7, stolen_s=stolen_s)
    found = list(busy_host([Block("", 0, 0, 0, host, ())]))
    assert [said in text for text in found] == ([True] if said else [])


def test_a_disturbed_block_is_named_and_says_nothing_of_the_host(tmp_path):
    for number, (busy_s, cause) in enumerate([(20, "The lab was paused."), (10, "")], 1):
        folder = tmp_path / "evidence" / f"{number:06d}"
        folder.mkdir(parents=True)
        host = HostState(seconds=10, cpus=2, busy_s=busy_s, client_cpu_s=5, server_cpu_s=5)
        write_block(folder, Block("", 0, 0, 0, host, (), disturbed=cause))
    (warning,) = host_warnings(tmp_path, typed({}))
    assert "1 of 2 blocks" in warning
    assert warning.endswith("The lab was paused.")


@given(st.integers(0, 100_000), st.sampled_from([0.25, 0.5, 0.95, 0.99]))
def test_the_binomial_distribution_is_scipys(n, chance):
    expected = stats.binom.cdf(np.arange(n + 1), n, chance)
    assert np.allclose(binomial_cdf(n, chance), expected, rtol=1e-5, atol=1e-12)
