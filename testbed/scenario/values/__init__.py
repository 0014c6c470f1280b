"""Single values as users type them: names, links, sizes, addresses and files."""
