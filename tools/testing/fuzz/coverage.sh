#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: coverage.sh FOLDER SOURCE
# Replays the corpus in FOLDER, and says how much of SOURCE it reaches.
set -eu
folder=$1 source=$2
parser=${folder##*/}

if ! command -v llvm-cov >/dev/null; then
	echo "No llvm-cov: install the package llvm." >&2
	exit 1
fi
if [ ! -d "$folder/corpus" ]; then
	echo "The $parser fuzzer has no corpus yet: run \"make run\" first." >&2
	exit 1
fi

if ! LLVM_PROFILE_FILE=$folder/profraw "$folder/profiled" -runs=0 \
	-artifact_prefix="$folder/" "$folder/corpus" >"$folder/replay.log" 2>&1; then
	echo "The $parser corpus fails: see $folder/replay.log." >&2
	exit 1
fi
llvm-profdata merge -o "$folder/profdata" "$folder/profraw"
set -- "$folder/profiled" -instr-profile="$folder/profdata" "$source"
llvm-cov show -show-branches=count "$@" >"$folder/coverage.txt"
# With no match for the source, the report would count every file.
if [ ! -s "$folder/coverage.txt" ]; then
	echo "$folder/profiled was not built from $source: delete it." >&2
	exit 1
fi
llvm-cov report "$@" | awk -v parser="$parser" -v file="$folder/coverage.txt" '
	$1 == "TOTAL" {
		printf "fuzz: %s: %d of %d lines, %d of %d branches; see %s\n",
			parser, $8 - $9, $8, $11 - $12, $11, file
	}'
