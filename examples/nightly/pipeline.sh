#!/bin/sh
# A nightly pipeline that has its six containers at two o'clock, however busy the cluster is.
# Start a cluster with `heddle up --conf examples/nightly`, and run this from cron each evening with
# HEDDLE_CONF_DIR set to the same. To try it now: pipeline.sh +30s
set -eu

heddle=${HEDDLE:-heddle}
start=${1:-02:00}

# If the night is booked up, this fails with the earliest time that would fit.
booking=$("$heddle" reservation submit --name nightly --at "$start" --for 90m -n 6 --memory 1024)
trap '"$heddle" reservation delete "$booking"' EXIT

stage() {
    "$heddle" run --reservation "$booking" --name "$1" -n "$2" --memory 1024 --gang -- \
        sh -c 'echo "$0: part $HEDDLE_TASK of $HEDDLE_TASKS"' "$1"
}

# The first stage waits for the booking. Because it is waiting, room is taken back for it in time.
stage extract 6
stage transform 6
stage load 2
