#!/bin/sh
# Runs spec/interop against stock Hadoop, which Maven fetches. Arguments go to busted.
# Some of Hadoop's listeners cannot be kept to loopback, so everything runs in a network namespace
# that has nothing else.
set -eu

tools/packages.sh interop

HADOOP_JARS="$PWD/build/hadoop"
if [ ! "$HADOOP_JARS/fetched" -nt spec/interop/pom.xml ]; then
    rm -rf "$HADOOP_JARS"
    mvn -B -q -f spec/interop/pom.xml dependency:copy-dependencies \
        -DoutputDirectory="$HADOOP_JARS" -DmarkersDirectory="$HADOOP_JARS/markers"
    touch "$HADOOP_JARS/fetched"
fi

JAVA_HOME=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")}
export HADOOP_JARS JAVA_HOME

as_root=""
[ "$(id -u)" = 0 ] || as_root=--map-root-user
PATH="$PATH:/usr/sbin" exec unshare --net $as_root \
    sh -c 'ip link set lo up && exec build/heddle spec --run=interop "$@"' sh "$@"
