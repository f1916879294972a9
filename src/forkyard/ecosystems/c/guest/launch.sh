#!/bin/bash
# launch.sh PROGRAM [ARGUMENT...]: if that is a whole GoogleTest or Catch2 suite, passes on its cases.
. "${0%/*}/../journal.sh"
name=${FORKYARD_TEST:-${1##*/}}
unset FORKYARD_TEST
[[ $1 != */* && -x $1 ]] && set -- "./$1" "${@:2}"
[ $# = 1 ] && [ "$(head -c4 "$1" 2>/dev/null | tr -d '\0')" = $'\177ELF' ] || exec "$@"

# The selected cases of this program. None stands for all.
cases=$(prefix=$name:: awk 'index($0, ENVIRON["prefix"]) == 1 { print substr($0, length(ENVIRON["prefix"]) + 1) }' "$folder/selected" |
    sed -E 's/ #[0-9]+$//')
grep -qxF -- "$name" "$folder/selected" && cases=
xml=$folder/c/$$.xml
if grep -qaE 'GTEST_OUTPUT|gtest_output|libgtest' "$1"; then
    framework=gtest
    [ "$cases" ] && export GTEST_FILTER=$(sed 's/.*/&:&.*/' <<<"$cases" | paste -sd:)
    GTEST_OUTPUT=xml:$xml "$1"
elif grep -qaE 'Catch2? v[0-9]|Catch2TestRun|libCatch2|N5Catch' "$1"; then
    framework=catch
    chosen=$(sed 's/[][\\,"*~]/\\&/g' <<<"$cases" | paste -sd,)
    "$1" --reporter xml --out "$xml" ${chosen:+"$chosen"}
else
    exec "$1"
fi
status=$?
[ -s "$xml" ] && attach "$xml" c "$framework" "$name"
exit "$status"
