#!/bin/bash
# Passes on Surefire's reports as they appear, and keeps one failed module from hiding the others.
. "${0%/*}/../journal.sh"
mvn=$(real)
[[ " $* " =~ \ (test|package|verify|install|surefire:test)\  ]] && is_outermost || exec "$mvn" "$@"
claim

stamp=$folder/java/since
sweep() {
    touch "$stamp.next"
    find . \( -name .git -o -name src -o -name '*classes' -o -name node_modules \) -prune -o \
        -path '*-reports/TEST-*.xml' ! -path '*/junitreports/*' -newer "$stamp" -print0 |
        while IFS= read -rd '' file; do attach "$file" maven report; done
    touch -r "$stamp.next" -d '-1 second' "$stamp"
}

touch "$stamp"
say maven begin
for ((n = 1; ; n++)); do
    sleep 0.1
    [ ! -e "$stamp.last" ] || break
    ((n % 20)) || sweep
done >/dev/null 2>&1 &
mapfile -t options <"$folder/java/options"
"$mvn" --batch-mode --fail-at-end -Dmaven.test.failure.ignore=true "$@" "${options[@]}" 2>&1 |
    { tee /dev/fd/3 | stdbuf -oL cut -c-1000 | quote maven line; } 3>&1
status=${PIPESTATUS[0]}
touch "$stamp.last"
wait
sweep
rm "$stamp.last"
say maven end "$status"
exit "$status"
