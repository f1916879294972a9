#!/bin/bash
# Runs one of Cargo's test programs.
. "${0%/*}/../journal.sh"
[[ $1 == */deps/* && -f $1.d && -z ${FORKYARD_LAUNCHED-} ]] || exec "$@"
export FORKYARD_LAUNCHED=1

# The first source that the program depends on is its crate's root, relative to the workspace.
read -r _ file _ <"$1.d"
workspace=$PWD
until [ -f "$workspace/$file" ] && [[ $workspace/$file == "$PWD"/* ]] || [ -z "$workspace" ]; do
    workspace=${workspace%/*}
done
[ "$workspace" ] && file=$(realpath -s --relative-base=/testbed "$workspace/$file")
[ "$(wanted <<<"$file")" ] || exit 0
tell program "$file"

if ! grep -qF RUST_TEST_NOCAPTURE "$1"; then # It has a harness of its own.
    "$@"
    status=$?
    tell status "$status"
    exit "$status"
fi

listed=$("$@" --list) || { tell unloaded $?; exit 1; }
all=$(sed -nE 's/: (test|bench(mark)?)$//p' <<<"$listed")
due=$(wanted "$file::" <<<"$all")
[ "$due" ] || exit 0
while read -r name; do tell due "$name"; done <<<"$due"
mapfile -t others < <(grep -vxFf <(echo "$due") <<<"$all")
[ ${#others[@]} = 0 ] || set -- "$@" --exact "${others[@]/#/--skip=}"
RUSTC_BOOTSTRAP=1 exec "$@" -Zunstable-options --format=json
