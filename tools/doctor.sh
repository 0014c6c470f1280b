#!/bin/sh
# `make doctor`. The checks are those of `pqtls doctor`, which needs .venv. Where that cannot be
# made, this script says why, and what a shell can tell of the rest.
set -u

# On a terminal it fits 80 columns, and a command has a line of its own.
finding() {
    printf '%-8s %-11s ' "$1" "$2"
    if [ -t 1 ]; then
        printf '%s\n' "$3" | awk '{ sub(/ Run `/, "\nRun `") } 1' | fold -s -w 59 |
            sed '1!s/^/                     /'
    else
        printf '%s\n' "$3"
    fi
}

has() {
    command -v "$1" >/dev/null
}

# install_command APT DNF PACMAN BREW: with the packages of the manager that is here.
install_command() {
    if has apt-get; then
        echo "Run \`sudo apt-get install $1\`."
    elif has dnf; then
        echo "Run \`sudo dnf install $2\`."
    elif has pacman; then
        echo "Run \`sudo pacman -S $3\`."
    elif has brew; then
        echo "Run \`brew install $4\`."
    else
        echo "Install it with your system's package manager."
    fi
}

python_remedy() {
    if [ -n "${MAKE_OPTION_PYTHON:-}" ]; then
        echo "PYTHON=$MAKE_OPTION_PYTHON is not Python 3.11 or later. Name another, or leave it out."
    elif has python3; then # The system's own is too old, so only a package with a version helps.
        echo "$(python3 --version 2>&1) is older than 3.11." \
            "$(install_command 'python3.11 python3.11-venv' python3.11 python python)"
    else
        echo "Python 3.11 or later is not installed." \
            "$(install_command 'python3 python3-venv' python3 python python)"
    fi
}

examine_engine() {
    for engine in ${PQTLS_ENGINE:-docker podman}; do
        has "$engine" || continue
        if said=$("$engine" info 2>&1 >/dev/null); then
            finding ok Engine "$("$engine" --version)"
        else
            finding problem Engine "\`$engine info\` fails: $(echo "$said" | sed q)"
        fi
        return
    done
    finding problem Engine \
        "Neither Docker nor Podman is installed. $(install_command 'docker.io docker-compose' podman podman podman)"
}

if [ "$(getconf LONG_BIT 2>/dev/null)" = 32 ]; then
    finding problem System "This is a 32-bit system. Install a 64-bit one."
elif ! version=$(sh tools/python.sh --version 2>/dev/null); then
    finding problem Python "$(python_remedy)"
elif sh tools/python.sh -S tools/make_venv.py requirements.txt; then
    exec .venv/bin/pqtls doctor "$@"
else
    finding ok Python "${version#Python }"
    finding problem .venv "It could not be set up. The reason and the remedy are above."
fi
examine_engine
echo "Mend these, and run \`make doctor\` again for the other checks."
exit 2
