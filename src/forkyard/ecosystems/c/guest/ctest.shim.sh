#!/bin/bash
# Runs the project's tests from a folder of ours, which wraps them, and passes on ctest's report.
. "${0%/*}/../journal.sh"
ctest=$(real)
[[ " $* " != *" -N "* && " $* " != *" --"@(preset|build-and-test|version|show-only)* ]] && is_outermost || exec "$ctest" "$@"
claim

build=. arguments=()
while [ $# -gt 0 ]; do
    case $1 in
        --test-dir) build=$2 && shift ;;
        --test-dir=*) build=${1#*=} ;;
        *) arguments+=("$1") ;;
    esac
    shift
done
# enable_testing() may be in a folder below.
[ -f "$build/CTestTestfile.cmake" ] ||
    build=$(find "$build" -name _deps -prune -o -name CTestTestfile.cmake -printf '%d %h\n' | sort -n | sed -n '1s/[0-9]* //p')
export FORKYARD_BUILD=$(realpath "${build:-.}") FORKYARD_LAUNCHER=$folder/c/launch.sh
set -- --test-dir "$folder/c" --timeout "$(<"$folder/patience")" "${arguments[@]}"

if has_selection; then
    # By number, since ctest's patterns have a limit of length.
    listed=$("$ctest" "$@" -N | sed -nE 's/^ *Test +#([0-9]+): /\1 /p' | sed 's/ (Disabled)$//')
    names=$(cut -d' ' -f2- <<<"$listed" | wanted)
    [ "$names" ] || exit 0
    numbers=$(names=$names awk 'BEGIN { split(ENVIRON["names"], list, "\n"); for (n in list) names[list[n]] }
        substr($0, length($1) + 2) in names { print $1 }' <<<"$listed" | paste -sd,)
    set -- "$@" -I "0,0,0,$numbers"
fi

say c begin
"$ctest" "$@" --output-junit "$folder/c/ctest.xml"
status=$?
[ -s "$folder/c/ctest.xml" ] && attach "$folder/c/ctest.xml" c ctest report && rm "$folder/c/ctest.xml"
say c end "$status"
exit "$status"
