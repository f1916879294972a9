#!/bin/bash
# Gives PHPUnit a log to write, and passes that on as it grows.
. "${0%/*}/../journal.sh"
php=$(real)
[[ " $* " =~ [\ /](simple-)?phpunit(\.phar)?\  ]] && is_outermost || exec "$php" "$@"
claim

# Old versions take no options after their first file.
for ((n = 1; n < $#; n++)); do [[ ${!n} == *phpunit?(.phar) ]] && break; done
log=$folder/php/$$.log filter=$(<"$folder/php/filter")
: >"$log"
say php begin
"$php" "${@:1:n}" --log-teamcity "$log" ${filter:+--filter "$filter"} "${@:n+1}" &
runner=$!
tail -n +1 -s 0.05 -f --pid="$runner" "$log" | quote php line
wait "$runner"
status=$?
say php end "$status"
exit "$status"
