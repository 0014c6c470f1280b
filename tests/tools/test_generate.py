import re

import pytest

from pqtls.analysis.model.axes import AXES, Axis
from tests.conftest import ROOT
from tools import reference
from tools.generate import GENERATED, makefile


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_file_is_up_to_date(name):
    assert (ROOT / name).read_text(encoding="utf-8") == GENERATED[name](), "Run `make generate`."


def test_the_reference_has_every_make_target_and_option():
    page, text = (ROOT / "docs/reference.md").read_text(encoding="utf-8"), makefile()
    targets = set(re.findall(r"(?m)^([a-z-]+):", text)) - {"venv", "venv-dev"}
    options = " ".join(re.findall(r"(?m)^\w*OPTIONS [:+]= (.*)", text)).split()
    wanted = [f"make {name}" for name in targets]
    wanted += [f"`{name}=" for name in options if not name.startswith("$")]
    assert {"make scenario", "`KEM=", "`DRY_RUN="} <= set(wanted)
    assert [each for each in wanted if each not in page] == []


@pytest.fixture
def tables(monkeypatch):
    """The columns that the generator sees, for a test to change."""
    found = {name: list(columns) for name, columns in reference.tables().items()}
    monkeypatch.setattr(reference, "tables", lambda: found)
    return found


def test_a_column_without_a_description_stops_the_generator(tables):
    tables["bench/turns.csv"].append("wire_bytes")  # Other tables' descriptions do not count.
    with pytest.raises(ValueError, match=r"Describe .*turns.csv.*wire_bytes"):
        reference.reference(makefile())


def test_a_description_without_a_column_stops_the_generator(tables):
    tables["inspect --csv"].remove("wire_bytes")
    with pytest.raises(ValueError, match="describes wire_bytes, which inspect --csv lacks"):
        reference.reference(makefile())


def test_a_new_axis_describes_its_own_column(tables, monkeypatch):
    axis = Axis("buffer", "buffer size", "nginx's ssl_buffer_size.", "4kB", size_range=(1, 9999))
    monkeypatch.setitem(AXES, "buffer_bytes", axis)
    for columns in tables.values():
        columns += ["buffer_bytes"] * ("cipher" in columns)
    page = reference.reference(makefile())
    assert "| `buffer_bytes` | The cell's buffer size in bytes, which `--buffer` sets. |" in page
    assert "| `BUFFER=` | `--buffer` | `scenario` |" in page
