#!/bin/bash
# Brings back the hook where a script sets NODE_OPTIONS, and gives node:test its reporter.
. "${0%/*}/../journal.sh"
node=$(real)
is_outermost || exec "$node" "$@"
[[ ${NODE_OPTIONS-} == *"$folder"* ]] || export NODE_OPTIONS="--require=$folder/javascript/hook.js ${NODE_OPTIONS-}"
# Runners that only wrap `node --test`, as tsx does, pass the variable on.
[[ " $* " == *" --test "* ]] || { [ -f "${*: -1}" ] && grep -qE "['\"]node:test['\"]" "${*: -1}"; } || exec "$node" "$@"
claim

arguments=()
while [ $# -gt 0 ]; do
    case $1 in
        --test-reporter | --test-reporter-destination) shift ;;
        --test-reporter=* | --test-reporter-destination=* | --watch) ;;
        *) arguments+=("$1") ;;
    esac
    shift
done

# Bare `node --test` finds the files itself. Given a plan, it is told which.
if has_selection && [ "${arguments[-1]}" = --test ]; then
    mapfile -t files < <(sed 's/::.*//; s|^|/testbed/|' "$folder/selected" | sort -u)
    [ "$(stat -c %F "${files[@]}" 2>&1 | sort -u)" = "regular file" ] && arguments+=("${files[@]}")
fi
for reporter in spec "$folder/javascript/node.js"; do
    NODE_OPTIONS+=" --test-reporter=$reporter --test-reporter-destination=stdout"
done
exec "$node" "${arguments[@]}"
