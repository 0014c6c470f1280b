"""The search and its summary, on simulated servers whose capacity is known."""

from dataclasses import replace

import numpy as np
import pytest

from pqtls.analysis.model.capacity import CapacitySettings
from pqtls.analysis.store.capacity_results import read_capacity_manifest
from pqtls.analysis.tables.capacity.summary import cell_row, load_rows
from pqtls.testbed.experiments.capacity.search import Search
from pqtls.testbed.scenario.resolver import resolve
from tests.conftest import ROOT
from tests.support.capacity.simulated import arrivals_ms, queue_ms, searched

PROVED = [{"outcome": "ok", "up_bytes": 700, "down_bytes": 1300}]


def summary(settings=CapacitySettings(), link=None, **server):  # noqa: B008
    (cell,) = resolve(kem="x25519", sig="rsa4096", link=link).cells
    stored = read_capacity_manifest(ROOT / "tests/fixtures/runs/format-2-capacity")
    scenario = replace(stored.scenario, links={cell.link.name: cell.link})
    manifest = replace(stored, capacity=settings, scenario=scenario)
    if "network_ms" in server:
        manifest.hosts = {end: replace(host, name=end) for end, host in stored.hosts.items()}
    note = replace(stored.notes["x25519-rsa4096"], link=cell.link.name)
    turns = searched(cell, settings, **server)
    return cell_row(note, manifest, turns, PROVED), turns


@pytest.mark.parametrize("service_ms", [0.2, 2.5, 40])
def test_a_lax_limit_gives_the_servers_own_rate_and_no_more(service_ms):
    """Half a second at twice that rate would keep within the limit."""
    row, _ = summary(CapacitySettings(p99_ms=5000), service_ms=service_ms)
    assert row["handshakes_per_s"] == pytest.approx(1000 / service_ms, rel=0.04)
    assert row["handshakes_per_s_low"] <= 1000 / service_ms <= row["handshakes_per_s_high"]
    assert (row["limited_by"], row["server_memory_bytes"]) == ("server", 60_000)
    assert row["server_cpu_ms"] == pytest.approx(service_ms)
    assert row["down_bytes_per_s"] == pytest.approx(1300 * row["handshakes_per_s"], rel=1e-5)


def test_a_tight_limit_gives_the_rate_at_which_a_long_queue_meets_it():
    def p99_ms(rate):
        return np.quantile(queue_ms(arrivals_ms(100_000, 1e8 / rate, 1), 1.0), 0.99)

    row, _ = summary(CapacitySettings(p99_ms=6), service_ms=1.0)
    rate = row["handshakes_per_s"]
    assert rate < 800 and p99_ms(0.9 * rate) < 6 < p99_ms(1.05 * rate)


def test_the_interval_covers_a_host_that_changes_its_speed():
    row, _ = summary(service_ms=lambda at_s: 1.0 if at_s < 12 else 1.25)
    assert row["handshakes_per_s_low"] < 800 and row["handshakes_per_s_high"] > 1000


def test_turns_on_the_way_to_the_rate_do_not_widen_its_interval():
    """The search settles while the host is slow, and then has a long way to climb."""
    row, _ = summary(service_ms=lambda at_s: 2.0 if at_s < 5.5 else 1.0)
    assert 900 < row["handshakes_per_s_low"] < 1000 < row["handshakes_per_s_high"] < 1100


def test_a_cells_effort_grows_even_while_it_has_lost_its_rate():
    (cell,) = resolve(kem="x25519", sig="rsa4096").cells
    turns = searched(cell, service_ms=lambda at_s: 1.0 if at_s < 12 else 2.0)
    states = [Search(cell, CapacitySettings(), 1, 1, turns[:n]) for n in range(3, len(turns))]
    assert min(np.diff([each.share for each in states])) < 0
    assert min(np.diff([each.effort for each in states])) > 0


def test_the_search_leaves_the_idle_turns_dearer_handshakes_behind_at_once():
    _, turns = summary(service_ms=lambda at_s: 2.0 if at_s < 3.1 else 1.0)
    first, second, *_ = (turn["offered_per_s"] for turn in turns if turn["kind"] == "approach")
    assert first < 500 and 900 < second < 1000


def test_time_that_a_hypervisor_takes_does_not_lower_the_rate():
    row, _ = summary(service_ms=1.0, stolen=lambda at_s: 0.3 * (8 < at_s < 16))
    assert row["handshakes_per_s"] == pytest.approx(1000, rel=0.04) and row["disturbed"] > 10
    assert not row["warnings"]


def test_a_host_that_always_loses_time_gives_a_rate_with_a_warning():
    row, _ = summary(service_ms=1.0, stolen=0.3)
    assert row["handshakes_per_s"] == pytest.approx(700, rel=0.05)
    assert "other work took 30 %" in row["warnings"]


def test_a_slow_generator_is_named_and_the_estimate_is_the_servers():
    row, _ = summary(service_ms=0.5, client_ms=2.0)
    assert row["handshakes_per_s"] == pytest.approx(500, rel=0.04)
    assert (row["limited_by"], row["cpu_estimate_per_s"]) == ("client", 2000)


@pytest.mark.parametrize(
    ("link", "service_ms", "limited_by"), [(None, 150, "server"), ("rtt=80ms", 1, "link")]
)
def test_a_limit_that_one_connection_misses_gives_zero_and_says_so(link, service_ms, limited_by):
    row, turns = summary(CapacitySettings(p99_ms=100), link, service_ms=service_ms)
    assert (row["handshakes_per_s"], row["limited_by"]) == (0, limited_by)
    assert "Raise --p99" in row["warnings"] and turns[-1]["kind"] == "idle"


def test_a_long_link_gets_turns_in_which_all_stages_of_a_connection_overlap():
    row, turns = summary(link="rtt=600ms", service_ms=1.0)
    assert min(turn["span_s"] for turn in turns if turn["kind"] == "search") > 4 * 1.2
    assert (row["p99_limit_ms"], row["limited_by"]) == (100 + 1000 + 5 * 600, "server")


def test_latency_rises_with_the_load_as_a_queues_does():
    row, turns = summary(service_ms=1.0)
    steps = {step["load_share"]: step for step in load_rows(row, turns)}
    assert {0, 0.25, 0.5, 0.75, 0.9, 1} <= steps.keys()
    for share in (0.5, 0.75):
        long_ms = queue_ms(arrivals_ms(50_000, 5e7 / steps[share]["offered_per_s"], 1), 1.0)
        assert steps[share]["latency_ms_p50"] == pytest.approx(np.median(long_ms), rel=0.25)


@pytest.mark.parametrize(
    ("network_ms", "limited_by"), [(25, "link"), (0.6, "link"), (0.1, "server")]
)
def test_between_two_hosts_the_slower_of_network_and_server_is_named(network_ms, limited_by):
    row, _ = summary(CapacitySettings(p99_ms=5000), service_ms=0.5, network_ms=network_ms)
    assert row["handshakes_per_s"] == pytest.approx(1000 / max(0.5, network_ms), rel=0.05)
    assert row["limited_by"] == limited_by


def test_a_full_server_behind_a_full_generator_has_its_latencies_doubted():
    row, _ = summary(service_ms=1.0, client_ms=1.0)
    assert row["limited_by"] == "server" and "Late generator" in row["warnings"]


def test_a_steady_server_gets_no_interval_finer_than_the_search():
    row, _ = summary(service_ms=0.2)
    assert row["handshakes_per_s_low"] <= 0.9701 * row["handshakes_per_s"]
    assert row["cores_needed"] == pytest.approx(10_000 / 5000, rel=0.04)
