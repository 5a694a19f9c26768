#!/bin/sh
# Checks formatting, lints, types, layers and generated pages. With --fix, formats and regenerates instead.
set -eu

tools/packages.sh lint

# Debian has neither StyLua nor lua-language-server; conda-forge has both.
PATH="$PATH:$PWD/build/lint/bin"
if ! command -v stylua >/dev/null || ! command -v lua-language-server >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "Install stylua and lua-language-server, or micromamba, which will fetch them." >&2
        exit 1
    fi
    micromamba create -q -y -p "$PWD/build/lint" -c conda-forge stylua lua-language-server
fi

c_files=$(find core bindings spec -name '*.[ch]')
lua_folders="lua policies examples spec tools"

# Calls `$1 PAGE COMMAND...` for each page of the manual that a command prints.
each_generated_page() {
    "$1" docs/keys.md luajit tools/keys.lua
    "$1" docs/hadoop-keys.md luajit tools/hadoop_keys.lua
    "$1" docs/metrics.md build/heddle lua tools/metrics.lua
    "$1" docs/routes.md build/heddle lua tools/routes.lua
    "$1" docs/openapi.json build/heddle lua tools/routes.lua openapi
    "$1" docs/reference.md luajit tools/reference.lua
}

# Both go through a file, so that a generator which fails stops this script and spoils no page.
write_page() {
    page=$1
    shift
    "$@" >build/page
    cp build/page "$page"
}

check_page() {
    page=$1
    shift
    "$@" >build/page
    diff "$page" build/page || { echo "$page is stale; run: make format" >&2 && exit 1; }
}

if [ "${1:-}" = --fix ]; then
    clang-format -i $c_files
    stylua $lua_folders
    each_generated_page write_page
    exit
fi

clang-format --dry-run --Werror $c_files
stylua --check $lua_folders
luacheck --quiet $lua_folders
tools/layers.sh
each_generated_page check_page
lua-language-server --check . --checklevel=Warning --logpath=build/luals >build/luals.txt ||
    { tr '\r' '\n' <build/luals.txt | grep -v '^>\|^ *$' && exit 1; }

# This build leaves out spec/fuzz. For those files clang-tidy borrows the flags of others, which
# lack only the two definitions.
find core bindings spec -name '*.c' | xargs -P "$(nproc)" -n 8 clang-tidy --quiet -p build \
    --extra-arg=-DFUZZ_ROOT='"."' --extra-arg=-DFUZZ_MODULE='"none"' \
    --extra-arg=-Wno-unused-command-line-argument --extra-arg=-fno-caret-diagnostics
echo "Lint found nothing."
