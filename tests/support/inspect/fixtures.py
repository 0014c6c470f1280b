import pytest

from tests.support.decoding.captures import container
from tests.support.inspect.tools import PLAIN, Bench


@pytest.fixture(scope="module")
def node(image):
    with container(image) as found:
        yield found


@pytest.fixture
def bench(node, tmp_path):
    return Bench(node, tmp_path)


@pytest.fixture(scope="module")
def plain(node):
    """The row of the capture that the variants are made of."""
    (row,) = Bench(node, None).rows(PLAIN)
    return row
