"""Progress and messages go to standard error; tables go to standard output."""

from rich.console import Console

# Markup is off: names and paths come from users, and must stay text.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: str) -> None:
    messages.print(text)


def warn(text: str) -> None:
    messages.print(f"Warning: {text}", style="yellow")
