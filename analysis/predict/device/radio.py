"""What a radio spends on an exchange, and the frames that its bytes fill. Both are models."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from pqtls.analysis.model.algorithms import TABLE, shipped_rows
from pqtls.analysis.model.link import Link
from pqtls.analysis.predict.device.edited_table import edited_rows

MODEMS = TABLE.with_name("modems.csv")


class Radio(NamedTuple):
    """One of the two figures is 0."""

    uj_per_byte: float = 0
    power_w: float = 0
    source: str = ""

    def energy_uj(self, size_bytes: float, time_ms: float) -> float:
        return self.uj_per_byte * size_bytes + self.power_w * time_ms * 1000

    @property
    def basis(self) -> str:
        return self.basis_for("TLS")

    def basis_for(self, layer: str) -> str:
        """`layer` is the one whose bytes are counted."""
        figure = f"{self.uj_per_byte:g} µJ for each byte of {layer}"
        if self.power_w:
            figure = f"{1000 * self.power_w:.4g} mW for the whole time"
        return f"{figure} ({self.source})" if self.source else figure


class Frame(NamedTuple):
    column: str
    name: str
    payload_bytes: int
    source: str


@cache
def modems(path: Path = MODEMS) -> dict[str, Radio]:
    """By the name of a link in links.yaml."""
    import yaml

    links = yaml.load(TABLE.with_name("links.yaml").read_bytes(), yaml.BaseLoader)
    return {
        row.choice("link", links): Radio(
            power_w=row.number("current_ma") * row.number("voltage_v") / 1000,
            source=f"{row.fields['source'] or path.name}, at {row.fields['voltage_v']} V",
        )
        for row in edited_rows(path, ("link", "current_ma", "voltage_v", "source"))
    }


def radio_of(link: Link, uj_per_byte: float | None) -> Radio | None:
    """The user's figure, or else the modem of the shipped link that this one's name begins with."""
    if uj_per_byte is not None:
        return Radio(uj_per_byte, source="given with --radio")
    return modems().get(link.name.partition(",")[0])


@cache
def frames() -> tuple[Frame, ...]:
    return tuple(
        Frame(row["column"], row["name"], int(row["payload_bytes"]), row["source"])
        for row in shipped_rows(TABLE.with_name("frames.csv"))
    )


def frame_counts(*sizes_bytes: float | None) -> dict[str, int | None]:
    """By column. Each size is sent by itself, as the two directions of a handshake are."""
    known = [size for size in sizes_bytes if size is not None]
    if len(known) < len(sizes_bytes):
        return dict.fromkeys(frame.column for frame in frames())
    return {f.column: int(sum(-(-size // f.payload_bytes) for size in known)) for f in frames()}
