"""The charts of a host, as Vega-Lite. A row brings its own `label` and `text`."""
