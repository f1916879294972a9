#!/bin/bash
# Makes `go test` report, on just the packages that have selected tests.
. "${0%/*}/../journal.sh"
go=$(real)
[ "${1-}" = test ] && is_outermost || exec "$go" "$@"
shift
claim

arguments=()
for argument; do
    if has_selection && [[ $argument == *... ]]; then
        mapfile -t packages < <("$go" list -e "$argument" | wanted)
        arguments+=("${packages[@]}") is_narrowed=1 kept+=${packages[*]}
    else
        arguments+=("$argument")
    fi
done

say go begin
status=0
if [ -z "${is_narrowed-}" ] || [ "${kept-}" ]; then
    "$go" test -json -count=1 -timeout=0 -exec "$folder/go/launch.sh" "${arguments[@]}" 2>&1 |
        quote go line
    status=${PIPESTATUS[0]}
fi
say go end "$status"
exit "$status"
