#!/bin/sh
# Pushes a program to one board and runs it there. Its last line of JSON is the result.
set -eu
serial=$1
program=$2
remote=/data/local/tmp/tuitune-candidate

adb -s "$serial" push "$program" "$remote" >&2
# A timeout on the host ends only adb, so the board gets a shorter one of its own.
adb -s "$serial" shell "chmod +x $remote && timeout 50 $remote"
