#!/bin/sh
# Checks formatting, lints, types and layers. With --fix, formats and regenerates instead.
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

if [ "${1:-}" = --fix ]; then
    clang-format -i $c_files
    stylua $lua_folders
    luajit tools/reference.lua >docs/reference.md
    exit
fi

clang-format --dry-run --Werror $c_files
stylua --check $lua_folders
luacheck --quiet $lua_folders
tools/layers.sh
luajit tools/reference.lua | diff docs/reference.md -
lua-language-server --check . --checklevel=Warning --logpath=build/luals >build/luals.txt ||
    { tr '\r' '\n' <build/luals.txt && exit 1; }

# This build leaves out spec/fuzz. For those files clang-tidy borrows the flags of others, which
# lack only the two definitions.
find core bindings spec -name '*.c' | xargs -P "$(nproc)" -n 8 clang-tidy --quiet -p build \
    --extra-arg=-DFUZZ_ROOT='"."' --extra-arg=-DFUZZ_MODULE='"none"' \
    --extra-arg=-Wno-unused-command-line-argument --extra-arg=-fno-caret-diagnostics
echo "Lint found nothing."
