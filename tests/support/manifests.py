"""Completes an invented `run.json`, so that a test need only give the keys that it is about."""

from dataclasses import asdict

from pqtls.analysis.store.run_folder import FORMAT_VERSION, CellNote

ENDS = ("client", "server")
_WAY = {"delay_ms": 0.0, "jitter_ms": 0.0, "loss_percent": 0.0, "burst_packets": None}
_WAY |= {"rate_kbit": None, "queue_packets": 1000, "mtu_bytes": 1500}
_LINK = {"up": _WAY, "down": _WAY, "initcwnd": 10, "congestion": "cubic"}
_HOST = {"name": "local", "cpu": "A CPU", "cpus": 2, "memory_bytes": 2**32}
_HOST |= dict.fromkeys(("architecture", "kernel", "os", "docker"), "some")
_CELL = asdict(CellNote("", "", "", "none", "full", "leaf", "", False, 10, 1, 1, *["some"] * 4))
_SAMPLING = {"n": 100, "min_n": 3, "precision_percent": None, "budget_s": None}
_WHOLE = {
    **{"format_version": FORMAT_VERSION, "tool": "pqtls", "seed": 1, "shard": None, "resumed": []},
    **dict.fromkeys(("started", "finished"), "2025-01-01T00:00:00+00:00"),
    **{"link_backend": None, "calibration": {}, "warnings": [], "packages": {}, "cells": []},
    "scenario": {"name": "invented", "cells": [], "links": {}, "sampling": _SAMPLING}
    | {"lanes": None, "timeout_s": None},
    "versions": dict.fromkeys(("openssl", "nginx", "liboqs", "tshark"), "1"),
    "images": {end: {"tag": "pqtls:0", "id": "sha256:0", "sources": "0"} for end in ENDS},
    "providers": {end: {"description": "A provider", "sha256": None} for end in ENDS},
    "hosts": dict.fromkeys(ENDS, _HOST),
}


def _over(base, own):
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _over(base.get(key), value) for key, value in own.items()}


def filled(manifest):
    whole = _over(_WHOLE, manifest)
    links = whole["scenario"]["links"]
    links = {name: _over(_LINK | {"name": name}, link) for name, link in links.items()}
    cells = [_CELL | cell for cell in whole["cells"]]
    return whole | {"scenario": whole["scenario"] | {"links": links}, "cells": cells}
