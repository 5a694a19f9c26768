#!/bin/sh
# Runs a command that needs stock Hadoop, which Maven fetches. Some of Hadoop's listeners cannot be
# kept to loopback, so it runs in a network namespace that has nothing else.
set -eu

tools/jars.sh hadoop
HADOOP_JARS="$PWD/build/jars/hadoop"
JAVA_HOME=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")}
export HADOOP_JARS JAVA_HOME

as_root=""
[ "$(id -u)" = 0 ] || as_root=--map-root-user
PATH="$PATH:/usr/sbin" exec unshare --net $as_root sh -c 'ip link set lo up && exec "$@"' sh "$@"
