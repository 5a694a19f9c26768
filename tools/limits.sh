#!/bin/sh
# Runs the cases of spec/limits, or those that busted's options choose, such as --filter=labels.
# They use up ports, pretend to be many hosts and mount disks, so they get namespaces of their own.
set -eu

as_root=""
[ "$(id -u)" = 0 ] || as_root=--map-root-user
ulimit -n "$(ulimit -H -n)"
PATH="$PATH:/usr/sbin" exec unshare --net --mount $as_root \
    sh -c 'ip link set lo up && exec build/heddle spec --run=limits "$@"' sh "$@"
