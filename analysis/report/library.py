"""Vega, Vega-Lite and Vega-Embed as one script, from the vl-convert package. Needs no network."""

import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

VEGA_LITE = "6.4"
NOTICE = (
    "/* Vega, Vega-Lite and Vega-Embed: BSD-3-Clause, copyright University of Washington "
    "Interactive Data Lab. D3: ISC, copyright Mike Bostock. Bundled by vl-convert. */\n"
)


def chart_library(cache: Path | None) -> str:
    """Bundling takes seconds, so the result is kept in the folder `cache`, if there is one."""
    kept = cache / f"vega-{VEGA_LITE}-{version('vl-convert-python')}.js" if cache else None
    if kept:
        with suppress(OSError, ValueError):
            return kept.read_text(encoding="utf-8")
    import vl_convert

    script = NOTICE + vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", VEGA_LITE)
    if kept:
        draft = kept.with_suffix(f".{os.getpid()}")  # Shards may finish at the same moment.
        with suppress(OSError):
            try:
                draft.write_text(script, encoding="utf-8")
                draft.replace(kept)
            finally:
                draft.unlink(missing_ok=True)
    return script
