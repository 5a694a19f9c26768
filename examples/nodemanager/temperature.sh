#!/bin/sh
# Reports a machine's hottest processor as node attributes, for a stock NodeManager. yarn-site.xml,
# beside this, has the settings. With no sensor to trust it prints nothing, and the node is neutral.
# Usage: temperature.sh [SYSFS_ROOT]
root=${1:-/sys}

value() {
    cat "$1" 2>/dev/null || echo 0
}

# A line for each sensor: its temperature, max and critical limit, in thousandths of a degree.
readings() {
    for chip in "$root"/class/hwmon/hwmon*; do
        case $(value "$chip/name") in
        coretemp | k10temp | zenpower | *cpu*) ;;
        *) continue ;;
        esac
        for input in "$chip"/temp*_input; do
            max=$(value "${input%input}max")
            [ "$(value "$chip/name")" != k10temp ] || max=0 # AMD's is always 70.
            echo "$(value "$input") $max $(value "${input%input}crit")"
        done
    done
    for zone in "$root"/class/thermal/thermal_zone*; do
        case $(value "$zone/type") in
        x86_pkg_temp | *cpu*) echo "$(value "$zone/temp") 0 0" ;;
        esac
    done
}

readings | awk '
    function report(name, thousandths) {
        if (thousandths > 0)
            printf "NODE_ATTRIBUTE:%s,STRING,%.1f\n", name, thousandths / 1000
    }
    function sensible(limit) { return limit >= 40000 && limit < 125000 }
    $1 > 0 && $1 < 125000 {
        if ($1 > hottest) hottest = $1
        if (sensible($2) && (!max || $2 < max)) max = $2
        if (sensible($3) && (!critical || $3 < critical)) critical = $3
    }
    END {
        report("temperature", hottest)
        report("temperature-max", max)
        report("temperature-critical", critical)
    }'
