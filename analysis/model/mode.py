"""A mode: the set of features in which a handshake differs from a plain full one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

from pqtls.analysis.errors import PqtlsError

FULL = "full"  # The name of the mode with no feature.
# In the order in which a mode's name has them.
FEATURES = {
    "mutual": "The client has a certificate too. mutual:SIG gives it a signature of its own.",
    "resumed": "A session ticket in place of the certificate, with a new key exchange.",
    "early-data": "Resumed, with the request in the client's first flight.",
    "hello-retry": "The server refuses the first key share: x25519, or KEM in hello-retry:KEM.",
    "compressed": "The certificates are compressed with zlib, by OpenSSL's own server.",
}
MODES = {FULL: "A new session.", **FEATURES}

_NO_CERTIFICATE = "a resumed handshake has no certificate to compress (RFC 8446, section 2.2)"
_RULED_OUT = {
    ("resumed", "compressed"): _NO_CERTIFICATE,
    ("early-data", "compressed"): _NO_CERTIFICATE,
    ("early-data", "hello-retry"): (
        "a server that asks for a retry rejects the early data (RFC 8446, section 4.2.10)"
    ),
}


@dataclass(frozen=True)
class Mode:
    """Make one with `of` or `named`."""

    # Each feature with the algorithm that it names, which is mostly "": `mutual:ed25519`.
    features: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def of(features: Mapping[str, str]) -> "Mode":
        """Refuses features that TLS does not allow together."""
        names = [name for name in FEATURES if name in features]
        for pair in combinations(names, 2):
            if reason := _RULED_OUT.get(pair):
                raise PqtlsError(
                    f"TLS rules out {'+'.join(pair)}: {reason}. To measure each by itself, "
                    f"write {','.join(pair)}."
                )
        if {"resumed", "early-data"} <= features.keys():  # Early data implies resumption.
            names.remove("resumed")
        return Mode(tuple((name, features[name]) for name in names))

    @staticmethod
    @cache
    def named(name: str) -> "Mode":
        """From its name in a run's files. What users type is read by `testbed.scenario`."""
        parts = [] if name == FULL else name.split("+")
        features = {word: rest for word, _, rest in (part.partition(":") for part in parts)}
        if not features.keys() <= FEATURES.keys():
            raise PqtlsError(f"This pqtls does not know the mode {name!r}. Upgrade pqtls.")
        return Mode.of(features)

    def __str__(self) -> str:
        return "+".join(":".join(filter(None, feature)) for feature in self.features) or FULL

    def __contains__(self, feature: str) -> bool:
        return any(name == feature for name, _ in self.features)

    def algorithm(self, feature: str) -> str:
        """The one that the feature names, if any."""
        return dict(self.features).get(feature, "")

    def refused_kem(self, kem: str) -> str:
        """That of the key share which draws a HelloRetryRequest from a server that wants `kem`."""
        return self.algorithm("hello-retry") or ("secp256r1" if kem == "x25519" else "x25519")

    @property
    def resumes(self) -> bool:
        return "resumed" in self or "early-data" in self

    @property
    def resumed(self) -> "Mode":
        """The same, with a session ticket."""
        return Mode.of({**dict(self.features), "resumed": ""})

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        """In `run.json`, a mode is its name."""
        from pydantic_core import core_schema as schema

        return schema.no_info_after_validator_function(
            cls.named, schema.str_schema(), serialization=schema.to_string_ser_schema()
        )
