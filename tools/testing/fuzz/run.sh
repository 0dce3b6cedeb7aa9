#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: run.sh FOLDER SECONDS MAX_BYTES
# Runs the fuzzer that the Makefile built in FOLDER, and sums up in one line.
set -eu
folder=$1 seconds=$2 max_bytes=$3
parser=${folder##*/}
log=$folder/log

# To libFuzzer, 0 and any word mean for ever.
case $seconds in
'' | 0* | *[!0-9]* | ??????????*)
	echo "SECONDS=$seconds is no duration: give a number from 1 to 999999999." >&2
	exit 2 ;;
esac

mkdir -p "$folder/corpus"
"$folder/seeds" "$folder/corpus"

# The value profile rewards a near miss of a constant or a bound. The timeout is
# in wall time, and so allows for a busy host.
if ! "$folder/fuzzer" -max_total_time="$seconds" -max_len="$max_bytes" \
	-use_value_profile=1 -timeout=60 -print_final_stats=1 \
	-artifact_prefix="$folder/" "$folder/corpus" >"$log" 2>&1; then
	grep -v -e '^#[0-9]' -e '^INFO:' "$log" >&2
	echo "fuzz: $parser: FAILED; to repeat it, give $folder/fuzzer the input named above" >&2
	exit 1
fi

# Not in a pipe: a subshell has no children's time to report.
times >"$folder/times"
cpu=$(awk -F '[ms ]' 'NR == 2 { printf "%.0f", 60 * ($1 + $4) + $2 + $5 }' "$folder/times")
runs=$(awk '/^stat::number_of_executed_units/ { print $2 }' "$log")
echo "fuzz: $parser: no finding in $runs executions, $seconds s, $cpu s of CPU"
