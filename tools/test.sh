#!/bin/sh
# Runs the specs with the plain executable and the sanitized one, and adds up the results.
# The sanitized specs are slower, so they run in two halves.
set -eu

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
runs=""

# start NAME COMMAND...
start() {
    name=$1
    shift
    "$@" >"$results/$name" 2>&1 &
    runs="$runs $!"
}

start plain build/heddle spec
start sanitized-virtual build/sanitized/heddle spec --run=virtual --exclude-tags=unsanitized
start sanitized-live build/sanitized/heddle spec --run=live

status=0
for run in $runs; do
    wait "$run" || status=1
done
cd "$results"
tail -n +1 -- *
awk '/ success(es)? \/ / { passed += $1; failed += $4 + $7; skipped += $10 }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }' ./*
exit $status
