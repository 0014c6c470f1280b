"""The scenario files that come with pqtls."""

from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import TABLE
from pqtls.testbed.scenario.values.text import fold, nearest, shown

FOLDER = TABLE.parent
LINKS_FILE = FOLDER / "links.yaml"


def shipped_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml")) if path != LINKS_FILE}


def locate(file: Path) -> Path:
    """The user's own file if it is there, else the shipped scenario of that name."""
    try:
        is_folder = file.is_dir()
        if file.exists() and not is_folder:
            return file
    except OSError as error:
        raise PqtlsError(f"Cannot read {shown(str(file))}: {error.strerror}.") from None
    shipped = shipped_scenarios()
    name = fold(file.name).removesuffix(".yaml").removesuffix(".yml")
    # A mistyped path of the user's own must never run a shipped scenario in its place.
    if file.parent == Path("scenarios") or (file.parent == Path() and not file.suffix):
        for known, path in shipped.items():
            if fold(known) == name:
                return path
    guess = "".join(f" Did you mean {near}?" for near in nearest(name, shipped, 1))
    raise PqtlsError(
        f"{shown(str(file))} {'is a folder' if is_folder else 'does not exist'}.{guess} "
        f"Give a YAML file, or a shipped scenario: {', '.join(shipped)}."
    )
