"""What `run.json` says of the user's own server, in words."""

from pqtls.analysis.store.run_folder import Manifest

ACCEPTED, REFUSED, FAILED = VERDICTS = ("accepted", "refused", "failed")
NOUNS = {"kem": "Groups", "sig": "Signatures", "cipher": "Cipher suites"}


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def server_facts(manifest: Manifest) -> list[tuple[str, str]]:
    """Labels with their texts; none for a run in the lab."""
    if not (server := manifest.get("server")):
        return []
    reached = endpoint(server["ip"], server["port"])
    where = server["address"] + f" ({reached})" * (reached != server["address"])
    facts = [
        ("Server", f"your own, at {where}, as {server['name']}, through {server['interface']}"),
        ("Not known", "its software, CPU, initial window and congestion control"),
    ]
    survey = server["survey"]
    if survey["chose"]:
        facts.append(("Offered many, it chose", " × ".join(survey["chose"])))
    for axis, answers in survey["answers"].items():
        for verdict in VERDICTS:
            if names := [name for name, answer in answers.items() if answer["verdict"] == verdict]:
                facts.append((f"{NOUNS[axis]} {verdict}", ", ".join(names)))
    return facts
