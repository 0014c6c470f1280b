#!/bin/bash
# Linked as `docker` or `podman`: runs that command in the machine. The file `way-in` beside the link
# holds the words that go before a command to run it there.
set -eu
mapfile -t inside <"${0%/*}/way-in"
# The caller waits for the container's id to show in this file, on its own side.
previous=
for word in "$@"; do
    if [ "$previous" = --cidfile ]; then
        "${inside[@]}" mkdir -p "${word%/*}" </dev/null
        # shellcheck disable=SC2016,SC2094 # One name, but a file on each machine.
        "${inside[@]}" timeout 120 sh -c 'until [ -s "$0" ]; do sleep 0.5; done; cat "$0"' \
            "$word" </dev/null >"$word" 2>/dev/null &
    fi
    previous=$word
done
exec "${inside[@]}" "${0##*/}" "$@"
