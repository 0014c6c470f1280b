"""What web/device/advice.js judges. See docs/guides/advice.md."""

from collections.abc import Sequence

from pqtls.analysis.model.algorithms import Algorithm
from pqtls.analysis.model.bench import BenchHost
from pqtls.analysis.report.device.advice import from_operations
from pqtls.analysis.report.device.advice.charts import panels
from pqtls.analysis.report.device.advice.handshakes import priced, variants
from pqtls.analysis.report.device.advice.work import other_work
from pqtls.analysis.report.device.exchanges import LabCell
from pqtls.analysis.report.device.names import KINDS, Names
from pqtls.analysis.report.device.rows import Row

__all__ = ["outside_tls", "panels", "tables", "variants"]


def outside_tls(
    operations: Sequence[Row], suites: Sequence[Row], names: Names
) -> list[tuple[str, str]]:
    """Each measured algorithm that TLS cannot carry, and why."""
    used = [(row["kind"], row["algorithm"]) for row in operations]
    used += [(kind, row[kind]) for row in suites for kind in KINDS]
    found = (names.find(kind, name) for kind, name in dict.fromkeys(used))
    return [(_in_role(each, names), why) for each in found if each and (why := each.unsupported)]


def _in_role(algorithm: Algorithm, names: Names) -> str:
    also_signs = algorithm.kind == "kem" and bool(names.find("sig", algorithm.name))
    return names.shown(algorithm.name) + " as a KEM" * also_signs


def tables(
    handshakes: Sequence[Row],
    operations: Sequence[Row],
    host: BenchHost,
    lab: Sequence[LabCell],
    names: Names,
) -> dict[str, list[Row]]:
    """Those of a device's tables that the advice reads."""
    client = from_operations.Client(operations, host, lab, names)
    whole = client.without_link() if host.chip else priced(handshakes, operations, host, lab)
    return {
        "priced": list(whole),
        "linked": list(client.on_links()),
        "run-clients": list(client.of_runs()),
        "work": list(other_work(operations, host, names)),
        "advised": [client.facts()],
    }
