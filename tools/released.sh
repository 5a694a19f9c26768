#!/bin/sh
# Builds the last release as build/released/build/heddle, for the specs of upgrades. They report
# themselves pending in a tree that lacks its commit.
set -eu

release=89c5a34

if [ ! -x build/released/build/heddle ] && git cat-file -e "$release" 2>/dev/null; then
    mkdir -p build/released
    git archive "$release" | tar -x -C build/released
    make -C build/released all
fi
