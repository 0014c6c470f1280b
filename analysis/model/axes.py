"""The one list of axes. A cell has one value of each.

Ids, columns, flags, make options, scenario keys, the schema and the dashboard's menus all come from
this list. docs/contributing.md shows how to add to it.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from pqtls.analysis.model.mode import FULL, MODES, Mode
from pqtls.analysis.model.quic import CLIENT_WINDOW_BYTES

# The names and code points of RFC 8446, B.4.
CIPHERS = {
    "aes256gcm": ("TLS_AES_256_GCM_SHA384", 0x1302),
    "aes128gcm": ("TLS_AES_128_GCM_SHA256", 0x1301),
    "chacha20": ("TLS_CHACHA20_POLY1305_SHA256", 0x1303),
    "aes128ccm": ("TLS_AES_128_CCM_SHA256", 0x1304),
}
PRIMARY_TIMES = ("connect_ms", "first_byte_ms", "last_byte_ms")  # In the order of their events.

Value = TypeVar("Value")


@dataclass(frozen=True)
class Axis:
    """Its values are `choices`, or sizes within `size_range`, or have a reader of their own."""

    option: str  # `response` is the flag --response, the option RESPONSE and the key `responses`.
    noun: str  # In messages.
    help: str
    example: str
    choices: Mapping[str, str] = field(default_factory=dict)  # What `pqtls list` says of each.
    size_range: tuple[int, int] | None = None  # In bytes.
    other_names: Mapping[str, str] = field(default_factory=dict)  # That users type for a choice.
    plural: str = ""  # Its key in a scenario file, if that is not the option with an `s`.
    other_keys: tuple[str, ...] = ()  # That a scenario file may have for its key.
    # Whether a value stands alone in an id, because no other axis has one like it. Otherwise the
    # axis is named too, as in `client-go`.
    bare: bool = False
    sentence: Callable[[str], str] | None = None  # What the dashboard says of a value's label.
    # Why it cannot be set for a server of the user's own. Empty if it can.
    lab_only: str = "that is the server's own setting"
    quic_only: bool = False  # A cell over TCP keeps it at its default.

    @property
    def title(self) -> str:
        return self.option.replace("-", " ").capitalize()

    @property
    def identifier(self) -> str:
        return self.option.replace("-", "_")

    @property
    def key(self) -> str:
        return self.plural or f"{self.identifier}s"

    def label(self, value: Any) -> str:
        return size_name(int(value)) if self.size_range else str(value)

    def in_id(self, value: Any) -> str:
        return self.label(value) if self.bare else f"{self.option}-{self.label(value)}"


def _axis(default: Value, axis: Axis) -> Value:
    return field(default=default, metadata={"axis": axis})


def usual_sessions(mode: Mode) -> str:
    """The one default that depends on another axis: nothing resumes without a session."""
    return "tickets" if mode.resumes else "none"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The axes that have a default. A field's name is also that of its column."""

    mode: Mode = _axis(  # noqa: RUF009
        Mode(),
        Axis(
            "mode",
            "mode",
            "The mode is full, mutual, resumed, early-data, hello-retry or compressed. Join "
            "several with + to combine them.",
            "mutual+resumed",
            choices=MODES,
            other_names={"mtls": "mutual", "0rtt": "early-data", "hrr": "hello-retry"}
            | {"resume": "resumed", "resumption": "resumed"},
            bare=True,
            lab_only="only full handshakes are made with it, plain or mutual",
        ),
    )
    chain: str = _axis(  # In full: `web:rsa2048:mldsa44`, `own:shop`.
        "leaf",
        Axis(
            "chain",
            "chain",
            "The chain is leaf, intermediate, web, or your own file. Algorithms may follow its "
            "name, from the root down, as in web:rsa2048:mldsa44.",
            "web",
            bare=True,
            lab_only="it sends the chain that it has",
        ),
    )
    cipher: str = _axis(
        "aes256gcm",
        Axis(
            "cipher",
            "cipher suite",
            "The cipher suite is aes256gcm, aes128gcm, chacha20 or aes128ccm.",
            "chacha20",
            choices={name: suite for name, (suite, _) in CIPHERS.items()},
            other_names={suite: name for name, (suite, _) in CIPHERS.items()}
            | {"aes128": "aes128gcm", "aes256": "aes256gcm", "chacha20poly1305": "chacha20"},
            other_keys=("cipher_suite", "cipher_suites"),
            sentence=lambda name: f"Cipher suite {CIPHERS.get(name, [name])[0]}.",
            bare=True,
            lab_only="",
        ),
    )
    response_bytes: int = _axis(
        0,
        Axis(
            "response",
            "response size",
            "The size of the response's body.",
            "100kB",
            size_range=(0, 16 << 20),  # A block's capture is held in memory.
            other_keys=("response_size", "response_sizes", "response_bytes"),
            sentence="A response of {}.".format,
            bare=True,
            lab_only="it decides what it sends",
        ),
    )
    client_stack: str = _axis(
        "openssl",
        Axis(
            "client",
            "client",
            "The client is openssl, go, rustls or chromium.",
            "chromium",
            choices={
                "openssl": "OpenSSL's libssl, with the provider.",
                "go": "Go's crypto/tls.",
                "rustls": "rustls, with aws-lc-rs.",
                "chromium": "The browser, without a window. Its ClientHello is its own.",
            },
            other_names={"libssl": "openssl", "golang": "go", "chrome": "chromium"},
            other_keys=("client_stack", "client_stacks"),
            sentence="The client is {}.".format,
            lab_only="only OpenSSL's client can ask it what it accepts",
        ),
    )
    server_stack: str = _axis(
        "nginx",
        Axis(
            "server-stack",
            "server stack",
            "The lab's server is nginx, go or rustls.",
            "rustls",
            choices={
                "nginx": "nginx on OpenSSL, with the provider.",
                "go": "Go's crypto/tls.",
                "rustls": "rustls, with aws-lc-rs.",
            },
            other_names={"golang": "go"},
            sentence="The server is {}.".format,
            lab_only="it takes the place of the lab's",
        ),
    )
    transport: str = _axis(
        "tcp",
        Axis(
            "transport",
            "transport",
            "The transport is tcp or quic.",
            "tcp,quic",
            choices={"tcp": "TLS over TCP, with HTTP/1.1.", "quic": "QUIC, with HTTP/3."},
            other_names={"h3": "quic", "http3": "quic", "http/3": "quic"},
            sentence=lambda name: f"Over {name.upper()}.",
            bare=True,
            lab_only="",
        ),
    )
    padded_to_bytes: int = _axis(
        0,
        Axis(
            "padding",
            "padding",
            "Over QUIC, the client pads its first flight to this size, in whole datagrams of "
            "1,200 bytes.",
            "3600B",
            size_range=(0, CLIENT_WINDOW_BYTES),
            other_keys=("padded_to_bytes",),
            sentence="The client pads its first flight to {}.".format,
            lab_only="",
            quic_only=True,
        ),
    )
    retry: str = _axis(
        "off",
        Axis(
            "retry",
            "Retry setting",
            "Over QUIC, Retry is off or on. With it, the server checks the client's address first.",
            "off,on",
            choices={
                "off": "The server answers at once, within the amplification limit.",
                "on": "The server sends a Retry, which costs a round trip and lifts that limit.",
            },
            other_names={"no": "off", "false": "off", "yes": "on", "true": "on"},
            plural="retries",
            sentence="Retry is {}.".format,
            quic_only=True,
        ),
    )
    client_chain: str = _axis(  # As `chain`. A cell that is not mutual keeps it at its default.
        "leaf",
        Axis(
            "client-chain",
            "client chain",
            "In mutual TLS, the client's chain is leaf, intermediate, web, or your own file. "
            "Algorithms may follow its name, from the root down, as in intermediate:mldsa87.",
            "intermediate",
            sentence="The client's chain is {}.".format,
            lab_only="the client shows it the chain that you give as --client-cert",
        ),
    )
    sessions: str = _axis(
        "none",
        Axis(
            "sessions",
            "way of keeping sessions",
            "The server keeps sessions in stateless tickets, or in its cache. With either, a full "
            "handshake is issued its tickets. By default it gets none, and a resumed one uses "
            "tickets.",
            "tickets,cache",
            choices={
                "none": "A full handshake is issued no ticket. No resumed one has this.",
                "tickets": "A stateless ticket holds the session, with any client's certificate.",
                "cache": "The server holds the session, and the ticket only names it.",
            },
            other_names={"ticket": "tickets", "stateless": "tickets", "stateful": "cache"}
            | {"off": "none", "no": "none"},
            plural="sessions",
            other_keys=("session",),
            sentence=lambda name: (
                "The server keeps sessions in its cache."
                if name == "cache"
                else "The server issues stateless tickets."
            ),
            bare=True,
        ),
    )

    def __post_init__(self) -> None:
        if self.sessions == Settings.sessions:
            object.__setattr__(self, "sessions", usual_sessions(self.mode))

    @property
    def over_quic(self) -> bool:
        return self.transport == "quic"

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS}

    @property
    def setting_columns(self) -> dict[str, Any]:
        """As the tables have them."""
        return self.settings | {"mode": str(self.mode)}

    @property
    def issued_tickets(self) -> bool:
        """Whether this is a full handshake that the server follows with its tickets."""
        return self.sessions != "none" and not self.mode.resumes

    @property
    def primary_time(self) -> str:
        """The time that a cell is judged by: the first one that holds all of its cost."""
        if self.response_bytes:
            return "last_byte_ms"
        # The server checks a client's certificate, or answers early data, after the client's
        # Finished.
        late = "mutual" in self.mode or "early-data" in self.mode
        return "first_byte_ms" if late else "connect_ms"


# By column.
SETTINGS: dict[str, Axis] = {each.name: each.metadata["axis"] for each in fields(Settings)}
AXES = {
    "kem": Axis(
        "kem",
        "KEM",
        "The KEMs, by name, by family or as `all`. `default` leaves the offer as it ships.",
        "mlkem768",
        lab_only="",
    ),
    "sig": Axis(
        "sig",
        "signature",
        "The signature algorithms, by name, by family or as `all`.",
        "falcon1024",
        other_keys=("signature", "signatures"),
        lab_only="",
    ),
    "link": Axis(
        "link",
        "link",
        "The link, by its name or by its parameters.",
        "rtt=50ms,loss=1%",
        lab_only="",
    ),
    **SETTINGS,
}
DEFAULTS = Settings().setting_columns


def settings_of(row: Mapping[Any, Any]) -> Settings:
    """From a row of either table."""
    values: dict[str, Any] = {name: type(usual)(row[name]) for name, usual in DEFAULTS.items()}
    values["mode"] = Mode.named(row["mode"])
    return Settings(**values)


def defaults_for(row: Mapping[Any, Any]) -> dict[str, Any]:
    """`DEFAULTS`, as they are in the row's mode."""
    return DEFAULTS | {"sessions": usual_sessions(Mode.named(row.get("mode", FULL)))}


def setting_labels(row: Mapping[Any, Any]) -> list[str]:
    """Of those settings that the row has, and that are not at their default."""
    changed = (name for name, usual in defaults_for(row).items() if row.get(name, usual) != usual)
    return [SETTINGS[name].in_id(row[name]) for name in changed]


def settings_label(row: Mapping[Any, Any]) -> str:
    """Such as `mutual:ed25519, web, 100kB`. Empty for the laboratory case."""
    return ", ".join(setting_labels(row))


def latest_time(times: Iterable[str]) -> str:
    """The one time on which cells with these primary times can be compared."""
    return max(times, key=PRIMARY_TIMES.index, default=PRIMARY_TIMES[0])


def size_name(size_bytes: int) -> str:
    """Exact, in the largest unit that divides it."""
    for unit, factor in (("MB", 10**6), ("MiB", 1 << 20), ("kB", 1000), ("KiB", 1 << 10)):
        if size_bytes and size_bytes % factor == 0:
            return f"{size_bytes // factor}{unit}"
    return f"{size_bytes}B"
