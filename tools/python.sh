#!/bin/sh
# Runs its arguments with a Python of 3.11 or later.
set -eu

suits() {
    "$1" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 11))' >/dev/null 2>&1
}

if [ -n "${MAKE_OPTION_PYTHON:-}" ]; then
    suits "$MAKE_OPTION_PYTHON" && exec "$MAKE_OPTION_PYTHON" "$@"
    printf 'PYTHON=%s is not Python 3.11 or later.\n' "$MAKE_OPTION_PYTHON" >&2
    exit 2
fi

# The interpreter that made .venv comes first: it is known to suit, and skips pyenv's slow shims.
made_venv=$(sed -n 's/^executable = //p' .venv/pyvenv.cfg 2>/dev/null || true)
for python in "$made_venv" python3 python3.13 python3.12 python3.11 python3.14 python3.15 python; do
    suits "$python" && exec "$python" "$@"
done
printf '%s\n' 'pqtls needs Python 3.11 or later. Install it, or name it:' \
    '  make PYTHON=/path/to/python3' >&2
exit 2
