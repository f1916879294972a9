#!/bin/bash
# Runs the hidden tests with nothing but the project's own tools. `forkyard grade` is stricter: it
# reads forkyard.json, judges each test by its id, and trusts nothing of the attempt's sandbox.
. /tests/settings
mkdir -p /logs/verifier
rm -f /logs/verifier/reward.*
cd /testbed || exit

# Undo changes to tests, hooks and the runner's configuration.
{ git diff --name-only -z --no-renames "$commit" && git ls-files -z --others --exclude-standard; } |
    grep -zP "$protected" | grep -zvxFf /tests/allowed | while IFS= read -rd '' path; do
    rm -rf -- "$path"
    git checkout --quiet "$commit" -- ":(literal)$path" 2>/dev/null
done

rm -rf "$reports" && cp -r /tests/reporters "$reports"
for shim in "$reports"/shims/*; do command -v "${shim##*/}" >/dev/null || rm -f "$shim"; done
chmod -R a+rwx "$reports"
if [ -s /tests/tests.diff ] && ! git apply --whitespace=nowarn /tests/tests.diff; then
    false
elif [ "$user" ]; then
    chown -R "$user" /testbed
    HOME=$(eval echo "~$user") setpriv --reuid "$user" --regid "$(id -g "$user")" --clear-groups bash -c "$run"
else
    bash -c "$run"
fi
status=$?
passes=$(grep -acE '"outcome": ?"x?passed"|"Action":"pass"|\.\.\. ok$' "$reports/report")

if [ -e /tests/reference ]; then
    . /tests/reference
    echo $((status <= reference_status && passes >= reference_passes)) >/logs/verifier/reward.txt
fi
printf '\npasses=%d status=%d\n' "$passes" "$status"
