"""The client's chain and the server's sessions in one real run, against s_client and tshark."""

import io
import json
import re
from dataclasses import replace

import pytest

from pqtls.certs import pem
from pqtls.testbed.engine.toolbox import pack, unpack
from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.stacks.config import config_of
from pqtls.testbed.topology import lab_topology
from tests.support.in_process import run_here
from tests.support.marks import CERTIFICATE, connections_of, wire_of
from tests.support.product import manifest, measured, pqtls, summary
from tests.support.provider.container import container

pytestmark = pytest.mark.untimed

# The user's own authority: a root, two issuers below it, and leaves from the lower one.
AUTHORITY = """
mkdir own && cd own
issue() {
    openssl req -x509 -quiet -noenc -newkey rsa -keyout $1.key -out $1.crt -subj /CN=$1 "${@:2}"
}
issue root
issue region -CA root.crt -CAkey root.key
issue plant -CA region.crt -CAkey region.key
issue meter -CA plant.crt -CAkey plant.key -addext basicConstraints=CA:FALSE
issue server -CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE
cat meter.crt plant.crt region.crt >deep.pem
cat meter.crt plant.crt >rootless.pem
tar -c .
"""
# Written by hand: all else is as nginx ships.
SITE = """server {{ listen 127.0.0.1:{port} ssl; ssl_certificate server.pem;
    ssl_certificate_key server.pem; ssl_verify_client on; ssl_client_certificate {sig}-root.crt;
    {sessions} return 200; }}"""
WAYS = {
    "tickets": "",
    "cache": "ssl_session_tickets off; ssl_session_cache builtin;",
    "shared": "ssl_session_tickets off; ssl_session_cache shared:sessions:1m;",
}
VISIT = r"""printf 'GET / HTTP/1.0\r\n\r\n' | openssl s_client -connect 127.0.0.1:$1 -ign_eof -msg \
    -servername server -groups MLKEM768 -cert $2.pem -cert_chain $2-issuer.crt $3 session 2>&1"""
SIGS = ("mldsa44", "ecdsap256")
# What a cell claims, what its ends are given in its place, and what it must then say.
LIES = [
    ({"client_chain": "intermediate"}, "client's certificates take"),
    ({"client_chain": "web"}, "The client sent 1 certificate, but its chain has 2."),
    ({"client_chain": "intermediate", "mode": "mutual+resumed"}, "ticket, the client's cert"),
    ({"client_chain": "web", "mode": "mutual+resumed"}, "ticket, the client sent 1 certificate"),
    ({"sessions": "tickets"}, "shows 0 session tickets"),
    ({"sessions": "cache", "mode": "resumed"}, "is a stateless one"),
    ({"sessions": "tickets", "mode": "full"}, "is a key into the server's cache"),
]


def cells(**flags):
    return resolve(**{"kem": "mlkem768", "sig": "ed25519", "mode": "mutual"} | flags).cells


@pytest.fixture(scope="module")
def box(image):
    with container(image) as started:
        yield started


@pytest.fixture(scope="module")
def own(box, tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    for name, file in unpack(io.BytesIO(box.script(AUTHORITY))):
        (folder / name).write_bytes(file.read())
    return folder


@pytest.fixture(scope="module")
def configs():
    """How the run set each cell up."""
    return {}


@pytest.fixture(scope="module")
def run(own, configs, tmp_path_factory):
    files = {"key": "meter.key", "root": "root.crt"}
    study = {
        "kem": "x25519",
        "modes": ["mutual", "mutual+compressed"],
        "chains": {"file": "server.crt", "key": "server.key", "root": "root.crt"},
        "client_chains": [
            {"file": "deep.pem"} | files,
            {"file": "rootless.pem", "key": "meter.key"},
        ],
    }
    (own / "study.yaml").write_text(json.dumps(study))
    both = {"sessions": "tickets,cache", "client_chain": "intermediate"}
    honest = (
        *cells(mode="mutual,mutual+resumed,mutual+early-data", client_sig=SIGS, **both),
        *cells(transport="quic", client_sig="mldsa44", **both),
        *resolve(own / "study.yaml").cells,
    )
    lying = [cells(kem="secp256r1", **claim)[0] for claim, _ in LIES]
    (bare,) = cells(kem="secp256r1")

    def ends(cell, chains):
        configs[cell] = config_of(cell, chains)
        if cell not in lying:
            return configs[cell]
        sessions = "cache" if str(cell.mode) == "full" else "none"
        given = config_of(replace(bare, mode=cell.mode, sessions=sessions), chains)
        if cell.client_chain == "web":  # The size is that of the leaf, so only the count is wrong.
            return given
        return replace(given, client_certificate_bytes=configs[cell].client_certificate_bytes)

    folder = tmp_path_factory.mktemp("fleet")
    scenario = replace(resolve(kem="x25519", sig="ed25519", n="3"), cells=(*honest, *lying))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lab_topology, "config_of", ends)
        run_here(scenario, folder)
    return folder


def attempts(run, **columns):
    columns = {"kem": "mlkem768", "transport": "tcp"} | columns
    found = [row for row in measured(run) if columns.items() <= row.items()]
    assert found and {(row["outcome"], row["reason"]) for row in found} == {("ok", "")}
    return found


@pytest.fixture(scope="module")
def s_client(box, run, configs):
    """Makes two visits, and gives the tickets' sizes of each, and whether the second resumed."""
    files, ports = {}, {}
    for cell, config in configs.items():
        if cell.kem.name == "mlkem768":
            sig, chain = cell.client_sig.name, config.server.clients
            files |= {f"{sig}.pem": chain.leaf + chain.key, f"{sig}-root.crt": chain.root}
            files[f"{sig}-issuer.crt"] = chain.intermediates
            files["server.pem"] = config.server.chain.sent + config.server.chain.key
    sites = ""
    for port, (sig, way) in enumerate(((s, w) for s in SIGS for w in WAYS), 8443):
        ports[sig, way] = str(port)
        sites += SITE.format(port=port, sig=sig, sessions=WAYS[way])
    kinds = "client_body", "fastcgi", "proxy", "scgi", "uwsgi"
    common = "".join(f"{kind}_temp_path temp; " for kind in kinds)
    common += "access_log off; ssl_ecdh_curve MLKEM768; ssl_session_timeout 1d;"
    files["nginx.conf"] = f"pid pid; events {{}} http {{ {common} {sites} }}".encode()
    box.run("tar", "-x", "--no-overwrite-dir", stdin=pack(files))
    box.script('nginx -p "$PWD" -c nginx.conf -e error.log </dev/null >/dev/null')

    def visits(sig, way):
        said = [
            box.script(VISIT, ports[sig, way], sig, o).decode() for o in ("-sess_out", "-sess_in")
        ]
        sizes = [re.findall(r"\[length (\w+)\], NewSessionTicket", text) for text in said]
        return *([int(size, 16) for size in each] for each in sizes), "Reused, TLS" in said[1]

    return visits


@pytest.mark.parametrize("way", ["tickets", "cache"])
@pytest.mark.parametrize("sig", SIGS)
def test_tickets_are_as_many_and_as_large_as_s_client_gets_from_nginx(run, s_client, sig, way):
    full, resumed, reused = s_client(sig, way)
    assert reused and (len(full), len(resumed)) == (2, 1)
    # A stateless ticket has a random number in DER, whose length can tip it into another AES block.
    chance_bytes = 16 if way == "tickets" else 0
    for mode, sizes in ((f"mutual:{sig}", full), (f"mutual:{sig}+resumed", resumed)):
        for row in attempts(run, mode=mode, sessions=way):
            assert abs(int(row["ticket_bytes"]) - sum(sizes)) <= chance_bytes * len(sizes)
    assert (resumed == [57]) == (way == "cache")


def test_nginxs_shared_cache_drops_a_session_with_an_ml_dsa_certificate(s_client):
    """Which is why the lab uses the other cache, and the findings warn of this one."""
    assert [s_client(sig, "shared")[-1] for sig in SIGS] == [False, True]


def test_a_cached_session_outlasts_early_data(run):
    rows = attempts(run, mode="mutual:mldsa44+early-data", sessions="cache")
    assert [row["early_data_refused"] for row in rows] == ["0"] * 3


def test_over_quic_the_client_reads_both_tickets(run):
    assert {row["ticket_bytes"] for row in attempts(run, transport="quic", sessions="cache")} == {
        "114"
    }
    for row in attempts(run, transport="quic", sessions="tickets"):
        assert int(row["ticket_bytes"]) > 2 * (1312 + 2420)  # ML-DSA-44's key and signature.


@pytest.mark.parametrize("way", ["tickets", "cache"])
def test_the_clients_intermediate_is_on_the_wire(image, run, way):
    wire = wire_of(image, run)
    (issuer,) = (run / "evidence/certificates").glob("mldsa44-*-intermediate.crt")
    (der,) = pem.certificates(issuer.read_bytes())
    for row in attempts(run, mode="mutual:mldsa44", sessions=way):
        client, server = wire(row)
        assert client.certificate_sizes[1:] == [len(der)] and len(server.certificate_sizes) == 1
        # RFC 8446, section 4.4.2.
        assert int(row["client_certificate_bytes"]) == 8 + sum(client.certificate_sizes) + 2 * 5
    for row in attempts(run, mode="mutual:mldsa44+resumed", sessions=way):
        offered = wire(row)[0].offered_tickets[-1]
        (client,) = [c for c, s in connections_of(image, run, row["block"]) if offered in s.tickets]
        assert client.certificate_sizes[1:] == [len(der)]
        assert CERTIFICATE not in wire(row)[0].messages


def test_a_wrong_claim_fails_its_cell(run):
    lying = [cell for cell in summary(run).values() if cell["kem"] == "secp256r1"]
    for cell, (_, said) in zip(lying, LIES, strict=True):
        assert said in cell["reason"]
        assert (cell["outcome"], cell["client_bytes"]) == ("failed", "")


@pytest.mark.parametrize("name", ["deep", "rootless"])
def test_an_own_chain_is_sent_as_it_is(image, run, own, name):
    sizes = list(map(len, pem.certificates((own / f"{name}.pem").read_bytes())))
    for row in attempts(run, kem="x25519", mode="mutual:rsa2048", client_chain=f"own:{name}"):
        client, server = wire_of(image, run)(row)
        assert client.certificate_sizes == sizes and len(server.certificate_sizes) == 1
    # OpenSSL's own server takes it too, and adds nothing from the same root to its own chain.
    attempts(run, kem="x25519", mode="mutual:rsa2048+compressed", client_chain=f"own:{name}")


def test_a_run_knows_its_own_chains_but_holds_no_key(run, own):
    assert manifest(run)["scenario"]["own_client_chains"].keys() == {"own:deep", "own:rootless"}
    assert any(
        "rootless.pem" in w and "--client-chain-root" in w for w in manifest(run)["warnings"]
    )
    secret = (own / "meter.key").read_bytes().splitlines()[10]
    for content in (path.read_bytes() for path in run.rglob("*") if path.is_file()):
        assert secret not in content and b"PRIVATE KEY" not in content


def test_the_terminal_names_the_clients_chain_and_what_a_ticket_costs(run):
    said = " ".join(pqtls("report", run, status=1).stdout.split())
    assert "The client sent a leaf and an intermediate" in said
    assert "The client sent your own chain, own:deep" in said
    assert "against 114 with a cache" in said and "“builtin” cache" in said
