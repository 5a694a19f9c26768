#!/bin/sh
# Run in a fresh network namespace, as root. Starts a manager here, joins a second namespace to this
# one with a cable, and calls the manager as tim from each. Usage: two_machines.sh HEDDLE CONF
set -eu
PATH="$PATH:/usr/sbin"
heddle=$1
export HEDDLE_CONF_DIR="$2" HADOOP_USER_NAME=tim
web=-Dyarn.resourcemanager.webapp.address=10.99.0.1:8088

unshare --net sleep 60 &
other=$!
trap 'kill $other $manager; wait' EXIT
until [ "$(readlink /proc/$other/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do :; done

there() {
    nsenter --net=/proc/$other/ns/net "$@"
}

ip link set lo up
ip link add here type veth peer name there netns $other
ip address add 10.99.0.1/24 dev here
ip link set here up
there ip link set there up

"$heddle" manager "$web" 2>"$HEDDLE_CONF_DIR/log" &
manager=$!
until grep -q "is listening" "$HEDDLE_CONF_DIR/log"; do
    kill -0 $manager
    sleep 0.05
done

report() {
    name=$1
    shift
    echo "$name: $("$@" "$heddle" queue acls "$web" 2>&1 | head -n 1 | sed 's/^QUEUE *//')"
}

there ip address add 10.99.0.2/24 dev there
report trusted there
there ip address flush dev there
there ip address add 10.99.0.9/24 dev there
report untrusted there
report local setpriv --reuid=games --regid=games --clear-groups
