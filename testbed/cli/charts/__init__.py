"""Which rows `pqtls plot --chart` draws: the page's menus and filters, as `--where` rules."""
