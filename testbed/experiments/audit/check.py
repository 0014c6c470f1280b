"""A line of the checklist, and the words that several lines share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pqtls.analysis.model.algorithms import shipped_catalogue
from pqtls.certs import x509
from pqtls.testbed.experiments.audit.connection import ALL_CONNECTIONS_S, TIMEOUT_S, Reply
from pqtls.testbed.scenario.values.text import shown

WITHOUT_PROXY = "Audit from a Linux machine whose Docker or Podman runs as root."


@dataclass(frozen=True)
class Result:
    verdict: Literal["pass", "warn", "fail"]
    finding: str
    remedy: str = ""  # Every `warn` and `fail` has one.

    @property
    def detail(self) -> str:
        return f"{self.finding} Remedy: {self.remedy}" if self.remedy else self.finding


def blocked_by(check: str, reason: str) -> Result:
    """For a check that could not be made because another has failed."""
    return Result("warn", f"Not checked: {reason}.", f"Mend {check} first.")


def not_sent(reply: Reply) -> Result:
    """It fails, since no other line need do so, and an unfinished audit must not succeed."""
    if reply.ending == "skipped":
        return Result(
            "fail",
            f"Not checked: the audit's {ALL_CONNECTIONS_S} s were used up.",
            "Find out why the server is slow or silent, and audit it again.",
        )
    return Result(
        "fail",
        f"Not checked: the server stopped taking connections ({reply.error}).",
        "Check that it has not crashed, and that no rate limit blocks this machine.",
    )


def fate(reply: Reply, timeout_s: int = TIMEOUT_S) -> str:
    """What became of a hello that did not get its handshake. It follows the hello in a sentence."""
    if reply.silent and reply.received_bytes:
        return f"got only {reply.received_bytes:,} bytes of an answer in {timeout_s} s"
    if reply.done:
        return f"got the wrong certificate, {subject_of(reply)} ({reply.distrust})"
    return {
        "silence": f"got no answer in {timeout_s} s",
        "reset": "was answered with a TCP reset",
        "closed": "made the server hang up with no alert",
        "alert": f"was refused with alert {reply.alert} ({reply.alert_name})",
    }.get(reply.ending, f"got an answer that OpenSSL rejects ({reply.error})")


def subject_of(reply: Reply) -> str:
    """The server chose this text, so it is quoted and escaped."""
    try:
        leaf = x509.parse(reply.chain[0])
    except (IndexError, ValueError):
        return "for a name that cannot be read"
    return f"for {shown(', '.join(leaf.host_names) or leaf.common_name)}"


def group_name(openssl_name: str) -> str:
    """As `pqtls run --kem` spells it."""
    rows = shipped_catalogue()["kem"].values()
    names = (row.name for row in rows if row.tls_name.lower() == openssl_name.lower())
    return next(names, openssl_name or "no group")


def group_names(openssl_names: Iterable[str]) -> str:
    return ", ".join(map(group_name, openssl_names))
