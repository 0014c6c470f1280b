"""The keys of `run.json` that pqtls reads, and their types. Others may stand beside them."""

import json
from dataclasses import fields
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from pqtls.analysis.store.run_folder import CellNote

_CELL_KEYS = {field.name for field in fields(CellNote)}

Client = TypeVar("Client")
Server = TypeVar("Server")


class _Ends(BaseModel, Generic[Client, Server]):
    client: Client
    server: Server


class _Direction(BaseModel):
    delay_ms: float
    jitter_ms: float
    loss_percent: float
    burst_packets: float | None
    rate_kbit: float | None
    queue_packets: int
    mtu_bytes: int


class _Link(BaseModel):
    name: str
    up: _Direction
    down: _Direction
    initcwnd: int
    congestion: str


class _Probed(BaseModel):
    loss_percent: float | None
    jitter_ms: float | None
    rate_kbit: float | None


class _Calibration(BaseModel):
    asked: _Link
    backend: str | None
    rtt_ms: float
    bare_rtt_ms: float
    up: _Probed
    down: _Probed
    notes: list[str]


class _Sampling(BaseModel):
    n: int
    min_n: int
    precision_percent: float | None
    budget_s: float | None


class _Scenario(BaseModel):
    name: str
    cells: list[str]
    links: dict[str, _Link]
    sampling: _Sampling
    lanes: int | None
    timeout_s: float | None


class _Named(BaseModel):
    name: str


class _Host(_Named):
    cpu: str
    cpus: int
    memory_bytes: int
    architecture: str
    kernel: str
    os: str
    docker: str
    emulated: bool = False


class _UnknownHost(_Named):
    cpu: None
    cpus: None


class _Image(BaseModel):
    id: str | None
    sources: str | None


class _Provider(BaseModel):
    description: str | None
    sha256: str | None


class _Answer(BaseModel):
    verdict: Literal["accepted", "refused", "failed"]


class _Survey(BaseModel):
    answers: dict[Literal["kem", "sig", "cipher"], dict[str, _Answer]]
    failure: str
    chose: list[str]
    responds: bool


class _OwnServer(_Named):
    address: str
    ip: str
    port: int
    interface: str
    survey: _Survey


class _Run(BaseModel):
    format_version: Annotated[int, Field(ge=1)]
    started: str
    resumed: list[str]
    finished: str | None
    seed: int
    shard: Annotated[str, Field(pattern=r"^[1-9][0-9]{0,5}/[1-9][0-9]{0,5}$")] | None
    link_backend: str | None
    calibration: dict[str, Annotated[list[_Calibration], Field(min_length=1)]]
    warnings: list[str]
    scenario: _Scenario
    versions: dict[str, str]
    packages: dict[str, str]
    server_packages: dict[str, str] = {}
    images: _Ends[_Image, _Image]
    providers: _Ends[_Provider, _Provider]
    cells: list[CellNote]

    @model_validator(mode="after")
    def _has_every_link(self) -> Self:
        if absent := {cell.link for cell in self.cells} - self.scenario.links.keys():
            raise ValueError(f"`scenario.links` lacks {min(absent)}")
        return self


class _InTheLab(_Run):
    hosts: _Ends[_Host, _Host]


class _ScenarioWithServer(_Scenario):
    server: dict[str, str]


class _AgainstOwnServer(_Run):
    scenario: _ScenarioWithServer
    hosts: _Ends[_Host, _UnknownHost]
    server: _OwnServer


def fault_of(manifest: dict[str, Any]) -> str:
    """The first thing that is wrong with a `run.json`, or nothing."""
    scenario = manifest.get("scenario")
    own = "server" in manifest or (isinstance(scenario, dict) and "server" in scenario)
    text = json.dumps(manifest)  # Only from JSON does strict pydantic make a dataclass of a dict.
    try:
        (_AgainstOwnServer if own else _InTheLab).model_validate_json(text, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            return f"it lacks `{key}`"
        said = first["msg"].removeprefix("Value error, ")
        return f"`{key}`: {said[0].lower()}{said[1:]}" if key else said
    unknown = {key for cell in manifest["cells"] for key in cell} - _CELL_KEYS
    return f"a cell has the unknown key `{min(unknown)}`" if unknown else ""
