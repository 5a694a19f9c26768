#!/bin/sh
# Runs spec/interop against stock Hadoop, which Maven fetches. Arguments go to busted.
# Some of Hadoop's listeners cannot be kept to loopback, so everything runs in a network namespace
# that has nothing else.
set -eu

tools/packages.sh interop

fetch() {
    jars="$PWD/build/jars/$1"
    if ! cmp -s "spec/interop/jars/$1.xml" "$jars/fetched"; then
        rm -rf "$jars"
        mvn -B -q -f "spec/interop/jars/$1.xml" dependency:copy-dependencies \
            -DoutputDirectory="$jars" -DmarkersDirectory="$jars/markers"
        cp "spec/interop/jars/$1.xml" "$jars/fetched"
    fi
}

fetch hadoop
if [ "${1:-}" != --exclude-tags=full ]; then
    for name in hbase hbase-older accumulo; do
        fetch "$name"
    done
    if ! cmp -s spec/interop/jars/python.txt build/jars/python/fetched; then
        pip3 install -q --no-cache-dir --upgrade --target build/jars/python -r spec/interop/jars/python.txt
        cp spec/interop/jars/python.txt build/jars/python/fetched
    fi
fi
HADOOP_JARS="$PWD/build/jars/hadoop"

JAVA_HOME=${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")}
export HADOOP_JARS JAVA_HOME

as_root=""
[ "$(id -u)" = 0 ] || as_root=--map-root-user
PATH="$PATH:/usr/sbin" exec unshare --net $as_root \
    sh -c 'ip link set lo up && exec build/heddle spec --run=interop "$@"' sh "$@"
