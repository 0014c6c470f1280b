"""The scenario files that come with pqtls."""

from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import TABLE
from pqtls.testbed.scenario.values.text import fold, nearest, shown

FOLDER = TABLE.parent
LINKS_FILE = FOLDER / "links.yaml"
_FOLDERS = {"run": FOLDER, "bench": FOLDER / "bench"}  # By the command that takes their files.
_MAKE_TARGETS = {"run": "scenario", "bench": "bench"}


def shipped_scenarios(command: str = "run") -> dict[str, Path]:
    paths = sorted(_FOLDERS[command].glob("*.yaml"))
    return {path.stem: path for path in paths if path != LINKS_FILE}


def locate(file: Path, command: str = "run") -> Path:
    """The user's own file if it is there, else the shipped scenario of that name."""
    try:
        is_folder = file.is_dir()
        if file.exists() and not is_folder:
            return file
    except OSError as error:
        raise PqtlsError(f"Cannot read {shown(str(file))}: {error.strerror}.") from None
    name = fold(file.name).removesuffix(".yaml").removesuffix(".yml")
    # A mistyped path of the user's own must never run a shipped scenario in its place.
    if file.parent in (Path("scenarios"), Path("scenarios/bench")) or (
        file.parent == Path() and not file.suffix
    ):
        for taker in _FOLDERS:
            for known, path in shipped_scenarios(taker).items():
                if fold(known) == name and taker == command:
                    return path
                if fold(known) == name:
                    raise PqtlsError(
                        f"{known} is a scenario of `pqtls {taker}`, not of `pqtls {command}`. Run "
                        f"`pqtls {taker} {known}`, or `make {_MAKE_TARGETS[taker]} FILE={known}`."
                    )
    shipped = shipped_scenarios(command)
    guess = "".join(f" Did you mean {near}?" for near in nearest(name, shipped, 1))
    fault = "is a folder with no run.json" if is_folder else "does not exist"
    raise PqtlsError(
        f"{shown(str(file))} {fault}.{guess} Give a YAML file, a run's folder to repeat, or a "
        f"shipped scenario: {', '.join(shipped)}."
    )
