#!/bin/bash
# A one-machine cluster with the studio's queues: two jobs compete, and a policy is loaded under
# them. On a terminal it ends in the REPL.
# Usage: examples/demo.sh [EXECUTABLE]
set -euo pipefail

examples=$(cd "$(dirname "$0")" && pwd)
executable=$(realpath "${1:-$examples/../build/heddle}")
export HEDDLE_CONF_DIR
HEDDLE_CONF_DIR=$(mktemp -d -t heddle-demo-XXXXXX)
chmod 755 "$HEDDLE_CONF_DIR"
daemon=""

finish() {
    if [ -n "$daemon" ]; then
        kill "$daemon" 2>/dev/null && wait "$daemon"
    fi
    rm -rf "$HEDDLE_CONF_DIR"
}
trap finish EXIT

heddle() {
    "$executable" "$@"
}

say() {
    printf '\n# %s\n' "$*"
}

show() {
    printf '$ %s\n' "${*@Q}" | sed -E "s/'([-[:alnum:]_.=/]+)'/\1/g"
    "$@"
}

pause_or_give_up() {
    if ! kill -0 "$daemon" 2>/dev/null || ((SECONDS > 120)); then
        cat "$HEDDLE_CONF_DIR/log" >&2
        exit 1
    fi
    sleep 0.1
}

# Waits until an expression is true in the manager's REPL.
await() {
    until [ "$(heddle repl -e "$1" 2>/dev/null)" = true ]; do
        pause_or_give_up
    done
}

# Tasks end all the time, so a single look may fall between one and the next.
# Usage: show_once PATTERN COMMAND...
show_once() {
    until shown=$(show "${@:2}") && [[ $shown =~ $1 ]]; do
        pause_or_give_up
    done
    echo "$shown"
}

property() {
    echo "  <property><name>$1</name><value>$2</value></property>"
}

free_port() {
    while port=$((port + 1)) && (: <"/dev/tcp/$host/$port") 2>/dev/null; do :; done
}

# With a loopback address of its own, it cannot choose the same ports as another demo.
host=127.$((1 + ($$ >> 16))).$((($$ >> 8) % 256)).$(($$ % 256))
port=30000

# The node claims 8 GB whatever the machine has; the jobs only sleep.
{
    echo "<configuration>"
    property heddle.state-dir state
    property yarn.nodemanager.resource.memory-mb 8192
    property yarn.nodemanager.resource.cpu-vcores 8
    for name in address scheduler.address resource-tracker.address admin.address webapp.address; do
        free_port
        property "yarn.resourcemanager.$name" "$host:$port"
    done
    echo "</configuration>"
} >"$HEDDLE_CONF_DIR/yarn-site.xml"
cp "$examples/studio/capacity-scheduler.xml" "$HEDDLE_CONF_DIR"
mkdir "$HEDDLE_CONF_DIR/policies"

say "Starting a manager and an agent, with the queues of examples/studio."
setsid "$executable" up >"$HEDDLE_CONF_DIR/log" 2>&1 &
daemon=$!
await "#cluster.nodes == 1"
show heddle queue list

say "A job is any command. The ACLs let rosa into render, but not into scratch."
export HADOOP_USER_NAME=rosa
show heddle run --queue render -n 2 -- sh -c 'echo "frame $HEDDLE_TASK is done"'
show heddle run --queue scratch -- true 2>&1 || true

say "Rosa borrows the whole cluster. Then sam arrives, and gets his half as her tasks end."
render=$(heddle run --detach --queue render --name frames -n 10000 -- sleep 1)
await "cluster.apps['$render'].containers == 8"
show heddle app list
simulate=$(HADOOP_USER_NAME=sam heddle run --detach --queue simulate --name smoke -n 10000 -- sleep 1)
await "cluster.apps['$simulate'].containers == 4"
show heddle app list

say "Now a policy, loaded under the running jobs."
grep -v '^---' "$examples/policies/day_shift.lua"
cp "$examples/policies/day_shift.lua" "$HEDDLE_CONF_DIR/policies"
show heddle reload
await "cluster.apps['$simulate'].containers == 6"
show_once 'rosa +1 +2048' heddle repl -e 'cluster.apps:group("user", "memory")'
show_once day_shift heddle why "$render"

if [ -t 0 ] && [ -t 1 ]; then
    say "The cluster is yours. Its console is at http://$host:$port"
    echo "# From another terminal: export HEDDLE_CONF_DIR=$HEDDLE_CONF_DIR"
    heddle repl --write
fi
say "Stopping the cluster."
