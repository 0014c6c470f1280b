"""Four published studies, run again from their shipped scenarios."""

from typing import Any

import pandas as pd

from benchmarks.support.timed_run import timed_run, verdict
from pqtls.analysis.model.algorithms import TABLE
from pqtls.testbed.scenario.values.links import parse_link


def _paper(name: str) -> list[dict[Any, Any]]:
    return pd.read_csv(TABLE.parent / "published" / f"{name}.csv", comment="#").to_dict("records")


def _cells(scenario: str) -> dict[tuple[str, str, str], dict[Any, Any]]:
    rows = timed_run(scenario).summary.to_dict("records")
    return {(row["kem"], row["sig"], row["link"]): row for row in rows}


def fitzgibbon() -> bool:
    cells, near, offsets = _cells("fitzgibbon-2024"), 0, set()
    print(
        "  Fitzgibbon: server bytes, ours / theirs; client bytes, ours - theirs; our handshake_ms"
    )
    for theirs in _paper("fitzgibbon-2024-handshake-bytes"):
        ours = cells[theirs["kem"], theirs["sig"], "none"]
        ratio = ours["server_bytes"] / theirs["server_bytes"]
        offset = ours["client_bytes"] - theirs["client_bytes"]
        near += abs(ratio - 1) <= 0.03
        offsets.add(offset)
        print(
            f"    {ours['cell_id']:<32} {ours['server_bytes']:>6.0f} / {theirs['server_bytes']:<6} "
            f"= {ratio:.3f}  {offset:+.0f}  {ours['handshake_ms_p50']:6.2f}"
        )
    return all(
        [
            verdict("cells with server_bytes within 3 %", f"{near} / 9", near == 9, "all"),
            verdict("distinct client_bytes offsets", str(len(offsets)), len(offsets) == 1, "one"),
        ]
    )


def tum() -> bool:
    cells, agreeing = _cells("tum-2023"), 0
    far, slow = (parse_link(text).name for text in ("rtt=1000ms", "rate_down=1mbit"))
    print("  TUM: round trips at 1,000 ms, and handshake_ms at 1 Mbit/s, ours / theirs")
    for theirs in _paper("tum-2023-latency"):
        pair = theirs["kem"], theirs["sig"]
        trips, their_trips = cells[*pair, far]["round_trips"], round(theirs["rtt_1000ms_ms"] / 1000)
        time_ms = cells[*pair, slow]["handshake_ms_p50"]
        ratio = time_ms / theirs["rate_1mbit_ms"]
        agrees = trips == their_trips and abs(ratio - 1) <= 0.15
        agreeing += agrees
        print(
            f"    {'-'.join(pair):<32} {trips:g} / {their_trips}  {time_ms:7.2f} / "
            f"{theirs['rate_1mbit_ms']:<7.2f} = {ratio:.3f}  "
            f"{cells[*pair, far]['server_segments']:3.0f} segments{'' if agrees else '  differs'}"
        )
    return verdict("cells that agree in both", f"{agreeing} / 15", agreeing >= 13, "at least 13")


def paquin() -> bool:
    cells, results = _cells("paquin-2020"), []
    for theirs in _paper("paquin-2020-loss"):
        loss = theirs["loss_percent"]
        link = parse_link(f"rtt={theirs['rtt_ms']}ms,loss={loss}%").name
        ours = cells[theirs["kem"], theirs["sig"], link]
        ratio = ours["connect_ms_p50"] / theirs["connect_ms_p50"]
        what = f"Paquin: {theirs['kem']} at {loss} % loss"
        figure = f"{ours['connect_ms_p50']:.2f} / {theirs['connect_ms_p50']:.2f} = {ratio:.3f}"
        if loss <= 3:
            results.append(verdict(f"{what}, median", figure, abs(ratio - 1) <= 0.1, "0.9 to 1.1"))
        else:
            print(f"  {what}, median {figure}")
        if loss == 3:
            share = ours["share_over_1s"]
            results.append(
                verdict(f"{what}, over 1 s", f"{share:.2%}", 0.04 <= share <= 0.08, "4 to 8 %")
            )
        print(
            f"    p95 {ours['connect_ms_p95']:.1f} / {theirs['connect_ms_p95']}; "
            f"{ours['outcome']}, {ours['failures']} of {ours['n']} failed"
        )
        results.append(ours["outcome"] == "ok")
    return all(results)


def montenegro() -> bool:
    rows = timed_run("montenegro-2025").summary.to_dict("records")
    cells = {(row["transport"], row["kem"], row["sig"], row["link"]): row for row in rows}
    results = []
    for theirs in _paper("montenegro-quic-latency"):
        link = parse_link(f"rtt={theirs['rtt_ms']}ms").name
        ours_ms = cells[theirs["transport"], theirs["kem"], theirs["sig"], link]["connect_ms_p50"]
        ratio = ours_ms / theirs["median_ms"]
        what = f"Montenegro: {theirs['kem']} over {theirs['transport']} at {theirs['rtt_ms']} ms"
        figure = f"{ours_ms:.2f} / {theirs['median_ms']:.2f} = {ratio:.3f}"
        results.append(verdict(f"{what}, median", figure, abs(ratio - 1) <= 0.1, "0.9 to 1.1"))
    return all(results)


def main() -> bool:
    return all([fitzgibbon(), tum(), paquin(), montenegro()])
