"""Why an attempt failed, in words, with nginx's side of it."""

import re

from pqtls.analysis.model.axes import Settings
from pqtls.analysis.model.manifest import CellNote
from pqtls.analysis.store.evidence import BatchNote, Record

_STAGES = {
    "setup": "before it could connect",
    "tcp": "while TCP was connecting",
    "udp": "before any datagram came from the server",
    "handshake": "during the TLS handshake",
    "verify": "while verifying the certificate",
    "http": "after the handshake, waiting for the response",
    "body": "in the middle of the response",
    "ticket": "in the full handshake that fetches a session ticket",
    "tickets": "after the response, waiting for the session tickets",
}
_UNTRUSTED = ("unable to get local issuer", "self-signed", "unable to verify the first")
_OPENSSL_ERROR = re.compile(r"error:[0-9A-F]{8}:[^:]*:[^:]*:(.*?)(?= error:|\)|$)")


def nginx_words(log: str, port: int) -> str:
    """The last thing that nginx logged about this port, or about a crash of its worker."""
    lines = log.splitlines()
    crashes = [line for line in lines if "exited on signal" in line]
    about = crashes or [line for line in lines if re.search(rf"server: [\d.]+:{port}\b", line)]
    return _gist(about[-1]) if about else ""


def _gist(line: str) -> str:
    if found := _OPENSSL_ERROR.search(line):
        return found[1].partition(":SSL alert")[0]
    return re.sub(r"^.*?\] (\d+#\d+: )?(\*\d+ )?|, client: .*$|(?<=worker process) \d+", "", line)


def _cause(record: Record, cell: CellNote, batch: BatchNote, nginx: str) -> str:
    if record.timed_out:
        return f"Timed out {_STAGES[record.stage]} (the limit is {batch.timeout_s:g} s)."
    if record.stage == "verify":
        if "hostname mismatch" in record.error:
            return f"Wrong host name: the server's certificate is not for '{batch.host_name}'."
        # Two roots of one name differ only in their key, so the signature is what fails.
        if record.error.startswith(_UNTRUSTED) or "signature failure" in record.error:
            return "Wrong root: the root that the client trusts did not sign the certificate."
        return "The client rejected the server's certificate."
    if "no suitable key share" in nginx or "no shared groups" in nginx:
        # A provider that did not load gives the same message, but then nginx would not have
        # started: its configuration names the group.
        return (
            f"The two ends share no group: the client offers only {cell.kem}, and the server "
            f"accepts only {batch.server_group}. It is not a missing provider."
        )
    if "signature algorithm" in nginx and cell.client_stack == Settings.client_stack:
        return f"The server has no certificate for {cell.sig}, the only scheme the client accepts."
    return f"Failed {_STAGES[record.stage]}."


def explain(record: Record, cell: CellNote, batch: BatchNote, nginx: str) -> str:
    server = cell.server
    if batch.client_crash:
        return f"The client crashed on this pair ({batch.client_crash}). Try another provider."
    if batch.server_refusal:
        said = batch.server_refusal.splitlines()[0].partition("] ")[2] or batch.server_refusal
        return f"{server} does not start with this group and certificate. {server}: {said}"
    parts = [_cause(record, cell, batch, nginx)]
    if not record.timed_out:
        parts.append(f"Client: {record.error}.")
        parts.append(f"{server}: {nginx}." if nginx else f"{server} logged nothing.")
    return " ".join(parts)
