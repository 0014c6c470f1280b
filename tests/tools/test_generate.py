import pytest

from tests.conftest import ROOT
from tools.generate import GENERATED


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_file_is_up_to_date(name):
    assert (ROOT / name).read_text(encoding="utf-8") == GENERATED[name](), "Run `make generate`."
