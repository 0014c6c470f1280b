"""What `run.json` holds of the user's own server, and what it must not claim to know."""

from collections.abc import Sequence
from dataclasses import asdict

from pqtls.analysis.store.own_server import FAILED, REFUSED
from pqtls.analysis.store.run_folder import Manifest
from pqtls.testbed.scenario.scenario import Cell
from pqtls.testbed.scenario.values.target import OwnServer
from pqtls.testbed.topology.own_server.route import Route
from pqtls.testbed.topology.own_server.survey import Survey


def without_the_lab_server(setup: Manifest, server: OwnServer) -> Manifest:
    unknown = {
        key: setup[key] | {"server": dict.fromkeys(setup[key]["server"])}
        for key in ("hosts", "images", "providers")
    }
    unknown["hosts"]["server"]["name"] = server.address
    versions = {name: text for name, text in setup["versions"].items() if name != "nginx"}
    return setup | unknown | {"versions": versions}


def note_survey(
    manifest: Manifest, server: OwnServer, route: Route, survey: Survey, cells: Sequence[Cell]
) -> None:
    """`cells` are those that the client can run."""
    place = {"port": server.port, **asdict(route)}
    manifest["server"] = server.describe() | place | {"survey": asdict(survey)}
    answers = {cell.id: survey.verdict_on(cell) for cell in cells}
    for note in manifest["cells"]:
        note.update(server=server.address, initcwnd=None)
        note.update(server_kem_implementation="", server_sig_implementation="")
        if answer := answers.get(note["cell_id"]):
            note["unsupported"] = answer.reason if answer.verdict == REFUSED else ""
            note["failure"] = answer.reason if answer.verdict == FAILED else ""
