#!/bin/sh
# Runs spec/interop against stock Hadoop and its friends. Arguments go to busted.
set -eu

# Debian has promtool only in the server's package, and installing that would start the server.
tools/packages.sh interop
if [ ! -x build/prometheus/usr/bin/promtool ]; then
    mkdir -p build/prometheus
    (cd build/prometheus && apt-get -qq download prometheus && dpkg -x ./*.deb . && rm ./*.deb)
fi

if [ "${1:-}" != --exclude-tags=full ]; then
    tools/released.sh
    tools/jars.sh hbase hbase-older accumulo tez
    for name in python flink dask; do
        list="spec/interop/jars/$name.txt"
        if ! cmp -s "$list" "build/jars/$name/fetched"; then
            pip3 install -q --no-cache-dir --upgrade --target "build/jars/$name" -r "$list"
            cp "$list" "build/jars/$name/fetched"
        fi
    done
fi
exec tools/isolated.sh build/heddle spec --run=interop "$@"
