#!/bin/sh
# Fetches the jars that each spec/interop/jars/NAME.xml lists into build/jars/NAME.
set -eu

tools/packages.sh interop
for name in "$@"; do
    jars="$PWD/build/jars/$name"
    if ! cmp -s "spec/interop/jars/$name.xml" "$jars/fetched"; then
        rm -rf "$jars"
        mvn -B -q -f "spec/interop/jars/$name.xml" dependency:copy-dependencies \
            -DoutputDirectory="$jars" -DmarkersDirectory="$jars/markers"
        cp "spec/interop/jars/$name.xml" "$jars/fetched"
    fi
done
