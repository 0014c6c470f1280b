"""The command line, scenarios, the container engine, links and the runner."""
