"""A chart with its rows and the lines under its title, for `--export` and `pqtls plot --chart`."""
