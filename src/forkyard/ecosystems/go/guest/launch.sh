#!/bin/bash
# Runs one package's test program. If that fails, says what it should have run.
. "${0%/*}/../journal.sh"
program=$1 pattern=. skipped='^$'
for argument; do
    case $argument in
        -test.run=*) pattern=${argument#*=} pattern=${pattern%%/*} ;;
        -test.skip=*) skipped=${argument#*=} ;;
    esac
done

due() {
    "$program" -test.list="$pattern" 2>/dev/null | grep -E '^(Test|Example|Fuzz)[^ ]*$' |
        grep -vP -- "$skipped" | wanted "${package-}::"
}

if has_plan; then
    package=$(go list -e .)
    names=$(due)
    # A program that can't even list its tests must be seen to fail.
    [ "$names" ] || ! "$program" -test.list='^$' >/dev/null 2>&1 || exit 0
    set -- "$@" -test.run="$(any_of <<<"$names")"
fi
"$@" && exit
status=$?
for name in $(due); do tell due "$name"; done
exit "$status"
