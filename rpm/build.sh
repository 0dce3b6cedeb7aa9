#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: build.sh VERSION [OPTION OF RPMBUILD]...
# For "make rpm": turns the source in build/rpm/rdsx-VERSION into packages.
set -eu

version=$1
shift
# Not in the checkout: rpmbuild cannot work under a path with a space.
top=$(mktemp -d "$(rpm --eval '%{_tmppath}')/rdsx-rpm.XXXXXX")
trap 'rm -rf "$top"' EXIT
trap 'exit 1' HUP INT TERM

tar -C build/rpm --owner=0 --group=0 -czf "$top/rdsx-$version.tar.gz" "rdsx-$version"
rm -r "build/rpm/rdsx-$version"
sed -e "s/@VERSION@/$version/" -e "s/@DATE@/$(LC_ALL=C date -u '+%a %b %d %Y')/" \
	rpm/rdsx.spec.in > "$top/rdsx.spec"

# Each folder is given, as ~/.rpmmacros may have moved it.
rpmbuild -ba "$@" --define "_topdir $top" --define "_sourcedir $top" \
	--define "_builddir $top/build" --define "_buildrootdir $top/root" \
	--define "_rpmdir $top/out" --define "_srcrpmdir $top/out" "$top/rdsx.spec"

# Apart, so that build/rpm/*.rpm is what a host installs.
mkdir build/rpm/source build/rpm/debug
find "$top/out" -name '*.src.rpm' -exec mv -t build/rpm/source {} +
find "$top/out" -name '*rdsx-debug*.rpm' -exec mv -t build/rpm/debug {} +
find "$top/out" -name '*.rpm' -exec mv -t build/rpm {} +
echo "The packages are in build/rpm."
