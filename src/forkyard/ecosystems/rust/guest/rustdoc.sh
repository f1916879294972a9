#!/bin/bash
# Runs a crate's doc tests. Their ids have spaces, at which rustdoc splits its filters.
. "${0%/*}/../journal.sh"
[[ " $* " == *" --test "* && -z ${FORKYARD_LAUNCHED-} ]] || exec rustdoc "$@"
export FORKYARD_LAUNCHED=1

if has_selection; then
    grep -qv :: <(sed 's/ - .*//' "$folder/selected") || exit 0
    items=$(sed -E 's/.* - ([^ (]+) .*/\1/; t; s/.*/(line/' "$folder/selected" | sort -u)
    [[ $items == *$'\n'* ]] || set -- "$@" --test-args "$items"
fi
tell docs "$(realpath --relative-base=/testbed .)"
RUSTC_BOOTSTRAP=1 rustdoc "$@" --test-args '-Zunstable-options --format=json'
status=$?
tell documented "$status"
exit "$status"
