"""From what users type and write to a resolved scenario.

pydantic and PyYAML are imported only once a file or a named link is used: they are slow to load.
"""

from pqtls.testbed.scenario.resolver import resolve
from pqtls.testbed.scenario.values.links import named_links, parse_link
from pqtls.testbed.scenario.values.names import find_algorithm, select_algorithms
from pqtls.testbed.scenario.values.shipped import shipped_scenarios

__all__ = [
    "find_algorithm",
    "named_links",
    "parse_link",
    "resolve",
    "select_algorithms",
    "shipped_scenarios",
]
