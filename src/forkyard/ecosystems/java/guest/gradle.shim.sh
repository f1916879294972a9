#!/bin/bash
# Gives Gradle the script that reports its tests.
. "${0%/*}/../journal.sh"
gradle=$(real)
[[ " $* " =~ [\ :]([a-z]*[tT]est|check|build)\  ]] && is_outermost || exec "$gradle" "$@"
claim

say '{"event": "begin", "is_rough": true, "separators": ["#", "$", ".", "(", "["]}'
"$gradle" --console=plain --continue --init-script "$folder/java/reporter.gradle" \
    -Dforkyard.reports="$folder" "$@"
status=$?
say '{"event": "end"}'
exit "$status"
