#!/bin/bash
# Makes `cargo test` start its test programs and rustdoc through our launchers.
. "${0%/*}/../journal.sh"
cargo=$(real)
[[ ${1-} == +* ]] && shift # There is one toolchain, and no rustup.
[[ ${1-} =~ ^t(est)?$ && " $* " != *" --no-run "* ]] && is_outermost || exec "$cargo" "$@"
shift
claim

target=$(rustc -vV | sed -n 's/^host: //p' | tr 'a-z-' 'A-Z_')
export "CARGO_TARGET_${target}_RUNNER=$folder/rust/launch.sh" RUSTDOC=$folder/rust/rustdoc.sh
[[ " $* " == *" --no-fail-fast "* ]] || set -- --no-fail-fast "$@"

say rust begin
"$cargo" test "$@" 2>&1 | quote rust line
status=${PIPESTATUS[0]}
say rust end "$status"
exit "$status"
