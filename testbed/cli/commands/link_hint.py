"""Answers `--loss 1%`, which people try before they know of `--link`."""

import shlex
from itertools import pairwise, takewhile
from typing import Any

from typer.core import TyperCommand

from pqtls.analysis.errors import PqtlsError
from pqtls.testbed.scenario.values.parameters import PARAMETERS


class WithLinkHint(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = {name for parameter in self.params for name in parameter.opts}
        words = [part for word in takewhile("--".__ne__, args) for part in word.split("=", 1)]
        found = {
            key: value
            for word, value in pairwise([*words, ""])
            if word.startswith("--") and word not in own
            if (key := word[2:].replace("-", "_")) in PARAMETERS
        }
        if found:
            link = ",".join(f"{key}={value or 'VALUE'}" for key, value in found.items())
            raise PqtlsError(
                f"{next(iter(found))} is a parameter of the link, and has no flag of its own. "
                f"Write `--link {shlex.quote(link)}`."
            )
        return super().parse_args(ctx, args)
