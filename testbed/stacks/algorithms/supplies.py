"""All that a command is given beyond the table: provider modules, and the user's sources."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from pqtls.analysis.model.algorithms import Catalogue, shipped_catalogue
from pqtls.analysis.model.manifest import ENDS, End
from pqtls.testbed.console import say
from pqtls.testbed.engine.images.image import ensure_image
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.stacks.algorithms.declared import with_declared
from pqtls.testbed.stacks.algorithms.module_file import BUNDLED, open_module, read_provider
from pqtls.testbed.stacks.algorithms.own import OwnAlgorithm, read_own, rows_of

# Opens a container of the lab's image, with the architecture of that end.
Place = Callable[[End], AbstractContextManager[Node]]


@contextmanager
def on_this_machine(_: End) -> Iterator[Node]:
    with open_toolbox(ensure_image().tag) as toolbox:
        yield toolbox.node


class Supplies:
    def __init__(
        self,
        provider: Path | None = None,
        server_provider: Path | None = None,
        place: Place = on_this_machine,
    ) -> None:
        self.provider = read_provider(provider) if provider else None
        self.server_provider = read_provider(server_provider) if server_provider else None
        self.own: list[OwnAlgorithm] = []  # Known once `catalogue` was called.
        self._place = place

    @property
    def is_empty(self) -> bool:
        return not (self.provider or self.server_provider or self.own)

    def catalogue(self, folders: Sequence[str] = (), base: Path = Path()) -> Catalogue:
        """The table, with what the modules declare, and the algorithms in these folders."""
        known, modules = shipped_catalogue(), []
        for end, file in zip(ENDS, (self.provider, self.server_provider), strict=True):
            if file and file is not BUNDLED:
                with self._place(end) as node:
                    modules.append(open_module(node, file)[1])
        if modules:
            known = with_declared(known, modules)
        self.own = read_own(folders, base, known)
        for each in self.own:
            noun = "KEM" if each.api.kind == "kem" else "signature"
            say(f"{each.sources.folder} holds the {noun} {each.name}.")
        return known.with_rows(rows_of(self.own)) if self.own else known
