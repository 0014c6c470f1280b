"""All that a command is given beyond the table: provider modules, and the user's sources."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue, shipped_catalogue
from pqtls.analysis.model.manifest import ENDS, End
from pqtls.testbed.console import say, warn
from pqtls.testbed.engine.images.image import ensure_image, find_image
from pqtls.testbed.engine.node import Node
from pqtls.testbed.engine.toolbox import open_toolbox
from pqtls.testbed.stacks.algorithms.declared import Declared, with_declared
from pqtls.testbed.stacks.algorithms.module_file import (
    BUNDLED,
    ProviderFile,
    open_module,
    read_provider,
)
from pqtls.testbed.stacks.algorithms.own import OwnAlgorithm, read_own, rows_of

# Opens a container of the lab's image, with the architecture of that end.
Place = Callable[[End], AbstractContextManager[Node]]


@contextmanager
def on_this_machine() -> Iterator[Node]:
    with open_toolbox(ensure_image().tag) as toolbox:
        yield toolbox.node


class Supplies:
    def __init__(
        self,
        provider: Path | None = None,
        server_provider: Path | None = None,
        hosts: Place | None = None,
        *,
        dry: bool = False,
    ) -> None:
        """`hosts` is asked about a module that does not load here. `dry` builds no lab for it."""
        self.provider = read_provider(provider) if provider else None
        self.server_provider = read_provider(server_provider) if server_provider else None
        self.own: list[OwnAlgorithm] = []  # Known once `catalogue` was called.
        self._hosts, self._dry = hosts, dry

    @property
    def is_empty(self) -> bool:
        return not (self.provider or self.server_provider or self.own)

    def catalogue(self, folders: Sequence[str] = (), base: Path = Path()) -> Catalogue:
        """The table, with what the modules declare, and the algorithms in these folders."""
        known, files = (
            shipped_catalogue(),
            zip(ENDS, (self.provider, self.server_provider), strict=True),
        )
        asked = (self._declared(end, file) for end, file in files if file and file is not BUNDLED)
        if modules := list(filter(None, asked)):
            known = with_declared(known, modules)
        self.own = read_own(folders, base, known)
        for each in self.own:
            noun = "KEM" if each.api.kind == "kem" else "signature"
            say(f"{each.sources.folder} holds the {noun} {each.name}.")
        return known.with_rows(rows_of(self.own)) if self.own else known

    def _declared(self, end: End, file: ProviderFile) -> Declared | None:
        try:
            if self._dry and not find_image():
                raise PqtlsError("The lab's image is not built.")
            with on_this_machine() as node:
                return open_module(node, file)[1]
        except PqtlsError as error:
            if self._dry:
                warn(f"The dry run knows only the bundled algorithms. {error}")
                return None
            if not self._hosts:
                raise
        with self._hosts(end) as node:
            return open_module(node, file)[1]
