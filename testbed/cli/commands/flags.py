"""The flags that several commands share."""

from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pqtls.analysis.model.axes import AXES

Text = str | None
Command = Callable[..., None]
Texts = list[str] | None  # Of a flag that may be repeated.


def flag(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


PROVIDER_HELP = "An oqsprovider.so or .deb to use instead of the bundled provider."
CHAIN_HELP = "leaf, intermediate or web. Algorithms may follow, root first: web:rsa2048:mldsa44."
HOSTS_HELP = "A hosts file, or CLIENT,SERVER, where each is an SSH destination or `local`."
Provider = Annotated[Path | None, flag("FILE", PROVIDER_HELP)]
ALGORITHM_HELP = (
    "Your own KEM or signature: a folder of C sources with api.h, or NAME=DIR. Repeatable."
)
Algorithms = Annotated[Texts, flag("DIR", ALGORITHM_HELP)]
Hosts = Annotated[Text, flag("H", HOSTS_HELP)]
RULE_HELP = 'What every cell must meet, such as "round_trips<=1" or "outcome=ok". Repeatable.'
Rules = Annotated[Texts, flag("RULE", RULE_HELP)]
ScenarioFile = Annotated[
    Path | None,
    Argument(
        metavar="FILE",
        help="A scenario file, a shipped one's name, or a folder or archive to repeat.",
    ),
]
# They complete the axes `mode`, `chain` and `client_chain`.
CERTIFICATE_FLAGS = {
    "client_sig": flag("A,B", "The client's signature algorithms in mutual TLS."),
    "chain_key": flag("FILE", "The private key of your own --chain; one for each."),
    "chain_root": flag("FILE", "The root certificate of your own --chain; one for each."),
    "client_chain_key": flag("FILE", "The private key of your own --client-chain; one for each."),
    "client_chain_root": flag("FILE", "The root of your own --client-chain; one for each."),
}
AllRows = Annotated[
    bool, Option("--all-rows", help="Print every row, even if there are more than 60.")
]
Deadline = Annotated[
    Text, flag("TIME", "Give the share of connections that take longer than this, such as 2s.")
]


def with_axes(*names: str, **more: Any) -> Callable[[Command], Command]:
    """Shows typer a flag for each of these axes in place of `**axes`, after the first argument.

    `more` has further flags that may be repeated, by their parameters' names.
    """
    options = {
        axis.identifier: flag(axis.option.upper(), f"{axis.help} For example, `{axis.example}`.")
        for axis in map(AXES.__getitem__, names)
    }

    def with_flags(command: Command) -> Command:
        first, *others, _ = signature(command).parameters.values()
        flags = []
        for name, option in (options | more).items():
            annotation: Any = Annotated[Texts, option]
            flags.append(first.replace(name=name, annotation=annotation))
        command.__dict__["__signature__"] = Signature([first, *flags, *others])
        return command

    return with_flags
