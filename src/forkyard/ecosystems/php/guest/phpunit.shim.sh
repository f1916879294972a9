#!/bin/bash
# Debian's PHPUnit names its interpreter by path, and so would pass the shim for php by.
. "${0%/*}/../journal.sh"
phpunit=$(real)
head -n 1 "$phpunit" | grep -q '^#! */usr/bin/php' || exec "$phpunit" "$@"
exec php -d include_path=.:/usr/share/php "$phpunit" "$@"
