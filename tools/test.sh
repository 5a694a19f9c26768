#!/bin/sh
# Runs the specs with each of the executables named, side by side, and adds up the results.
set -eu

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

runs=""
for heddle in "$@"; do
    "$heddle" spec >"$results/$(echo "$heddle" | tr / _)" 2>&1 &
    runs="$runs $!"
done

status=0
for run in $runs; do
    wait "$run" || status=1
done
tail -n +1 "$results"/*
awk '/ successes? \/ / { passed += $1; failed += $4 + $7; skipped += $10 }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }' "$results"/*
exit $status
