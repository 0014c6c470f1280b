"""Turns ssh's complaint into a cause and a remedy."""

import re
import shlex

from pqtls.testbed.scenario.values.hosts import Host

# The first pattern that matches wins. {to} is the destination, as ssh and ssh-copy-id take it.
_CAUSES = (
    (
        r"IDENTIFICATION HAS CHANGED",
        "its host key has changed. If you have reinstalled it, remove the old key with "
        "`ssh-keygen -R`, then run `ssh {to}` once. If not, find out why",
    ),
    (
        r"Host key verification failed",
        "its host key is not known yet. Run `ssh {to}` once, and check the fingerprint",
    ),
    (
        r"Permission denied \(.*(password|keyboard-interactive)",
        "it takes none of your keys and asks for a password, which pqtls never types. Check the "
        "user's name, and run `ssh-copy-id {to}`; if your key has a passphrase, run `ssh-add`",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "it refuses your key. Check the user's name, and that your public key is in that user's "
        "~/.ssh/authorized_keys; if your key has a passphrase, run `ssh-add`",
    ),
    (
        r"Could not resolve hostname",
        "its name is unknown. Check the spelling, or write its IP address",
    ),
    (
        r"Connection refused",
        "nothing listens for SSH there. Check the port, and switch SSH on: "
        "`sudo systemctl enable --now ssh`",
    ),
    (
        r"^$|timed out|No route to host|is unreachable|Host is down",
        "it does not answer. Check its power, its cable and its address",
    ),
)


def explain(host: Host, said: str) -> str:
    assert host.ssh
    to = shlex.join(word for word in host.ssh.ssh_arguments if word != "--")
    causes = (cause for pattern, cause in _CAUSES if re.search(pattern, said))
    cause = next(causes, "ssh failed. Make `ssh {to} true` work with no prompt").format(to=to)
    words = f"\nssh said: {said.splitlines()[-1]}" if said else ""
    return f"Cannot log in to the {host.role} {host.login}: {cause}.{words}"
