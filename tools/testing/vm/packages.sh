#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: packages.sh GROUP...
# On Debian 12, installs what those groups need. Elsewhere, says what is missing.
set -eu
PATH=$PATH:/usr/sbin:/sbin

# Each word is a Debian package, and after a colon the command that shows it.
group() {
	case $1 in
	lab) echo make:make gcc:gcc libc6-dev libelf1 python3:/usr/bin/python3 \
		xz-utils:xz kmod:modprobe iproute2:rdma libmnl-dev libjson-c-dev \
		liburing-dev binutils:objcopy qemu-system-x86:qemu-system-x86_64 ;;
	kernel) echo bc:bc bison:bison flex:flex libelf-dev perl:perl ;;
	test) echo bsdutils:script binutils:addr2line qperf:qperf \
		util-linux:nsenter libc6-dev-i386 lib32gcc-12-dev \
		libibverbs-dev librdmacm-dev ibverbs-providers \
		pkgconf:pkg-config python3-docutils:rst2man lintian \
		tshark:tshark git:git man-db:man mypy:mypy ;;
	python) echo python3-cffi python3-pip python3-setuptools python3-wheel \
		python3-venv python3-dev gcc:gcc libc6-dev ;;
	deb) echo build-essential debhelper dh-dkms python3-docutils:rst2man \
		python3-sphinx:sphinx-build libmnl-dev libjson-c-dev ;;
	rpm) echo rpm:rpmbuild elfutils:eu-strip make:make gcc:gcc libc6-dev \
		pkgconf:pkg-config python3-docutils:rst2man \
		python3-sphinx:sphinx-build libmnl-dev libjson-c-dev ;;
	install) echo git:git cpio:cpio lsb-release patch pahole ccache:ccache pkgconf ;;
	manual) echo python3-docutils:rst2man python3-sphinx:sphinx-build ;;
	fuzz) echo make:make clang:clang libclang-rt-dev llvm:llvm-cov ;;
	upstream) echo python3-yaml procps:sysctl iputils-ping:ping ;;
	bench) echo qperf:qperf perftest:ib_write_bw ibverbs-providers \
		ibverbs-utils:ibv_devinfo ;;
	lint) echo perl:perl git:git sparse:sparse shellcheck:shellcheck \
		flake8:flake8 mypy:mypy python3-docutils:rst2html \
		lua-check:luacheck python3-cffi \
		gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc ;;
	*) echo "packages.sh: no such group: $1" >&2; exit 2 ;;
	esac
}

is_debian_12() {
	grep -qx ID=debian /etc/os-release &&
		grep -qx 'VERSION_ID="12"' /etc/os-release
}

is_present() {
	if is_debian_12; then
		[ "$(dpkg-query -W -f '${db:Status-Status}' "${1%:*}" 2>&1)" = installed ]
	else
		[ "${1#*:}" = "$1" ] || command -v "${1#*:}" >/dev/null
	fi
}

names=$*
set --
for name in $names; do
	words=$(group "$name")
	for word in $words; do
		is_present "$word" || set -- "$@" "${word%:*}"
	done
done
[ $# -gt 0 ] || exit 0

if ! is_debian_12; then
	echo "Install your distribution's equivalent of these Debian packages: $*" >&2
	exit 1
fi

if [ "$(id -u)" -ne 0 ] && ! command -v sudo >/dev/null; then
	echo "There is no sudo here. As root, run: apt-get install $*" >&2
	exit 1
fi

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

echo "Installing Debian packages: $*"
as_root apt-get -qq update
as_root env DEBIAN_FRONTEND=noninteractive \
	apt-get -qq install --no-install-recommends "$@" >/dev/null
