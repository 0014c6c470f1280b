"""What `run.json` says of the user's own server, in words."""

from typing import get_args

from pqtls.analysis.model.manifest import PROOFS, Manifest, Verdict

NOUNS = {"kem": "Groups", "sig": "Signatures", "cipher": "Cipher suites"}


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def server_facts(manifest: Manifest) -> list[tuple[str, str]]:
    """Labels with their texts; none for a run in the lab."""
    if not (server := manifest.server):
        return []
    reached = endpoint(server.ip, server.port)
    where = server.address + f" ({reached})" * (reached != server.address)
    facts = [
        ("Server", f"your own, at {where}, as {server.name}, through {server.interface}"),
        ("Not known", "its software, CPU, initial window and congestion control"),
    ]
    if server.survey.chose:
        facts.append(("Offered many, it chose", " × ".join(server.survey.chose)))
    for axis, answers in server.survey.answers.items():
        for verdict in get_args(Verdict):
            if names := [name for name, answer in answers.items() if answer.verdict == verdict]:
                facts.append((f"{NOUNS[axis]} {verdict}", ", ".join(names)))
    return facts


def proof_facts(manifest: Manifest) -> list[tuple[str, str]]:
    """What the wire was not asked to show, because a stack cannot give that proof."""
    skipped = dict.fromkeys(proof for cell in manifest.cells for proof in cell.proofs_not_made)
    return [("Not proved", "; ".join(PROOFS[proof] for proof in skipped))] if skipped else []
