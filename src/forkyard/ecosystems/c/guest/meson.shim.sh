#!/bin/bash
# Makes `meson test` start its tests through the launcher, and passes on its log.
. "${0%/*}/../journal.sh"
meson=$(real)
[[ ${1-} == test && " $* " != *" --list "* ]] && is_outermost || exec "$meson" "$@"
claim

build=.
[[ " $* " =~ \ -C\ ?([^ ]+) ]] && build=${BASH_REMATCH[1]}
if has_selection; then
    mapfile -t names < <("$meson" "$@" --no-rebuild --list |
        sed -E 's|^[^ ]+ / ||; t; s/^([^ ]+ - )?[^ :]+:([^:])/\2/' | wanted | sort -u)
    [ ${#names[@]} -gt 0 ] || exit 0
    set -- "$@" "${names[@]}"
fi

say c begin
rm -f "$build"/meson-logs/forkyard*
"$meson" "$@" --logbase=forkyard --wrapper="$folder/c/launch.sh"
status=$?
cat "$build"/meson-logs/forkyard*.json 2>/dev/null | quote c meson
say c end "$status"
exit "$status"
