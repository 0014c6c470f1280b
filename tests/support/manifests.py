"""Completes an invented `run.json`, so that a test need only give the keys that it is about."""

from pydantic import TypeAdapter

from pqtls.analysis.model.manifest import FORMAT_VERSION, CellNote, Manifest
from pqtls.analysis.model.mode import Mode

ENDS = ("client", "server")
_WAY = {"delay_ms": 0.0, "jitter_ms": 0.0, "loss_percent": 0.0, "burst_packets": None}
_WAY |= {"rate_kbit": None, "queue_packets": 1000, "mtu_bytes": 1500}
_LINK = {"up": _WAY, "down": _WAY, "initcwnd": 10, "congestion": "cubic"}
_HOST = {"name": "local", "cpu": "A CPU", "cpus": 2, "memory_bytes": 2**32}
_HOST |= dict.fromkeys(("architecture", "kernel", "os", "docker"), "some")
_CELL = {"cell_id": "", "kem": "", "sig": "", "link": "none", "mode": "full", "chain": "leaf"}
_CELL |= {"unsupported": "", "lossy": False, "initcwnd": 10, "group": 1, "signature_scheme": 1}
_CELL |= {f"{end}_{kind}_implementation": "some" for end in ENDS for kind in ("kem", "sig")}
_SAMPLING = {"n": 100, "min_n": 3, "precision_percent": None, "budget_s": None}
_WHOLE = {
    **{"format_version": FORMAT_VERSION, "tool": "pqtls", "seed": 1, "shard": None, "resumed": []},
    **dict.fromkeys(("started", "finished"), "2025-01-01T00:00:00+00:00"),
    **{"link_backend": None, "calibration": {}, "warnings": [], "packages": {}, "cells": []},
    "scenario": {"name": "invented", "cells": [], "links": {}, "sampling": _SAMPLING}
    | {"lanes": None, "timeout_s": None},
    "versions": dict.fromkeys(("openssl", "nginx", "liboqs", "tshark"), "1"),
    "images": {
        end: {"tag": "pqtls:0", "id": "sha256:0", "sources": "0", "arch": "amd64"} for end in ENDS
    },
    "providers": {end: {"description": "A provider", "sha256": None} for end in ENDS},
    "hosts": dict.fromkeys(ENDS, _HOST),
}


def cell_note(**fields):
    """The mode is given by its name."""
    fields = _CELL | fields
    return CellNote(**fields | {"mode": Mode.named(fields["mode"])})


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


def typed(manifest):
    """An invented manifest as pqtls reads it."""
    return TypeAdapter(Manifest).validate_python(filled(manifest))
