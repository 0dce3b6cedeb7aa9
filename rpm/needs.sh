#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# On a host that rpm manages, says in one line what "make rpm" lacks.
set -eu

missing=
for name in rpm-build $(sed -n 's/^BuildRequires://p' "${0%/*}/rdsx.spec.in"); do
	rpm --quiet --query --whatprovides "$name" 2>/dev/null ||
		missing="$missing $name"
done
[ -n "$missing" ] || exit 0

echo "Packages are missing. With the CodeReady Builder repository enabled," \
	"run: sudo dnf install$missing" >&2
exit 1
