"""From what users type and write to a resolved scenario. `resolver.resolve` is the way in.

pydantic and PyYAML are imported only once a file or a named link is used: they are slow to load.
"""
