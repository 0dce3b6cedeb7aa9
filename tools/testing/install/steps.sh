#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Usage: steps.sh STEP [ARGUMENT]...
# The steps of lifecycle.py. All but three run in the root that make_root makes.
set -eu

root=/run/install/root
changes=/run/install/changes
clone=/run/install/clone
release=$(uname -r)
export PATH="/usr/lib/ccache:/usr/local/bin:$PATH" DEBIAN_FRONTEND=noninteractive
export CCACHE_DIR=/run/install/ccache
export CCACHE_SLOPPINESS=locale,include_file_ctime,include_file_mtime

fail() {
	echo "$*" >&2
	exit 1
}

# On the host, in a mount namespace of its own. An emulated gcc would take 40
# minutes, so compile what the guests will, at the same paths. They get a result
# from the cache $1 only for the same source, headers and flags. $2 is the URL, $3
# the kernel's headers, $4 the version, and $5 the test.
fill_cache() {
	CCACHE_DIR=$1
	mount -t tmpfs run /run
	mount -t tmpfs lib /var/lib
	git clone --quiet --depth=1 "$2" $clone
	dkms=/var/lib/dkms/rdsx/$4/build
	mkdir -p "${dkms%/*}"
	cp -r $clone "$dkms"
	[ "$5" = rpm ] || make -s -C $clone -j"$(nproc)" KDIR="$3"
	make -s -C "$3" -j"$(nproc)" M="$dkms"
}

# A writable root: the host's files, with the changes in memory.
make_root() {
	kernel=${1%/lib/modules/*}
	modules=$root/lib/modules/$release

	modprobe -C /dev/null -d "$kernel" overlay
	mkdir -p $root $changes /run/install/work
	cp -r "$2" $CCACHE_DIR
	mount -t overlay overlay $root \
		-o lowerdir=/,upperdir=$changes,workdir=/run/install/work
	for folder in /dev /proc /run /sys; do
		mount --bind $folder $root$folder
	done
	if command -v rdsx; then
		fail "the guests see the host's rdsx: uninstall it there first"
	fi

	# Only root can read these on the host, and QEMU need not be root.
	rm -f $root/var/lib/dpkg/lock* $root/var/lib/dpkg/triggers/Lock \
		$root/var/cache/debconf/passwords.dat
	# The host's kernels, and its modules for DKMS.
	rm -rf $root/boot/config-* $root/var/lib/dkms
	# Indexing every manual page, or every module, would take many minutes.
	rm -f $root/var/lib/man-db/auto-update
	rm -rf "$modules"
	mkdir -p "$modules/kernel"
	modprobe -C /dev/null -d "$kernel" --show-depends rds_rdma |
		awk '$1 == "insmod" { print $2 }' | sort -u |
		xargs cp -t "$modules/kernel"
	cp -P "$1/build" "$1/modules.order" "$1"/modules.builtin* "$modules"
	depmod -b $root "$release"
}

install_dkms() {
	dpkg --install "$1"
}

clone() {
	# The tree is another user's.
	git config --global safe.directory '*'
	git clone --depth=1 "$1" $clone
}

# Dates what nothing_is_left looks at.
begin_installation() {
	touch /run/install/begun
}

# DKMS compiles in silence. $1 is the version.
show_dkms_log() {
	tail -F "/var/lib/dkms/rdsx/$1/build/make.log" --pid=$$ 2>/dev/null &
}

scripts_have_run() {
	dkms status -m rdsx -k "$release" | grep ': installed'
	[ -L /etc/systemd/system/multi-user.target.wants/rdsx-rails.service ] ||
		fail "the package has not enabled rdsx-rails.service"
	[ -s /usr/share/doc/rdsx/html/library.html ] || fail "there is no manual"
	[ -s /usr/share/doc/rdsx/html/_static/searchtools.js ] ||
		fail "the manual lacks its scripts"
}

install_packages() {
	begin_installation
	show_dkms_log "$(dpkg-deb -f "$1" Version)"
	dpkg --install "$@"
	scripts_have_run
}

# Its database is empty, and it would keep ccache from the scriptlets' PATH.
run_rpm() {
	rpm --dbpath /run/install/rpmdb --define "_install_script_path $PATH" \
		--nodeps "$@"
}

# $1 is the version.
install_rpms() {
	show_dkms_log "$1"
	shift
	# Debian's ldconfig does not look there.
	echo /usr/lib64 > /etc/ld.so.conf.d/lib64.conf
	begin_installation
	run_rpm --install "$@"
	scripts_have_run
	ldconfig -p | grep -F /usr/lib64/librdsx.so.1
}

# Only the files, with no scriptlet. $1 is the version.
unpack_rpms() {
	version=$1
	shift
	for package; do
		rpm2cpio "$package" | cpio --extract --make-directories --directory=/
	done
	show_dkms_log "$version"
	dkms install -m rdsx -v "$version" -k "$release"
}

lua_plugins() {
	tshark -G folders | sed -n 's/^Global Lua Plugins:\s*//p'
}

make_install() {
	begin_installation
	make -C $clone -j"$(nproc)" install WIRESHARK_PLUGINS="$(lua_plugins)"
}

# $1 is a part of the path where modprobe has to find the module.
load() {
	[ ! -d /sys/module/rdsx ] || fail "the installation has loaded rdsx"
	modinfo -n rdsx | grep -F "$1"
	modprobe rdsx
	rdsx doctor
}

send() {
	rdsx send "$1" "$2"
}

receive() {
	timeout 600 rdsx recv "$1" /run/install/received
	cmp "$2" /run/install/received
}

# $1 is the prefix.
find_files() {
	for page in librdsx rdsx_submit rdsx; do
		man --where $page | grep "^$1/\(share/\)\?man/"
	done
	[ -s "$1/share/rdsx/rdsx.rules.yml" ] || fail "there are no alert rules"
	[ "$(systemctl --root=/ is-enabled rdsx-metrics.timer)" = disabled ] ||
		fail "rdsx-metrics.timer is enabled or missing"
}

load_dissector() {
	tshark -G protocols | cut -f3 | grep -x rdsx
}

# $1 is the prefix, and $2 the folder where pip has put the Python package.
develop() {
	cp -r "$1/share/doc/rdsx/examples" /run/install
	make -C /run/install/examples
	ldd /run/install/examples/block-client | grep 'librdsx.so.1 => /'
	for example in /run/install/examples/*.py; do
		PYTHONPATH=$2 python3 -B "$example" --help
	done
}

purge_packages() {
	dpkg --purge librdsx-dev librdsx1 rdsx rdsx-dkms rdsx-doc
}

erase_rpms() {
	run_rpm --erase librdsx-devel librdsx rdsx rdsx-dkms rdsx-doc
}

make_uninstall() {
	make -C $clone uninstall WIRESHARK_PLUGINS="$(lua_plugins)"
}

# What has come since the installation began, bar the tools' own records.
new_files() {
	find $changes -cnewer /run/install/begun ! -type c \
		\( ! -type d -o -name '*rdsx*' \) -printf '/%P\n' |
		grep -v -e '^/var/lib/dkms/mok\.' -e '^/var/lib/dpkg/[a-z]*-old$' \
			-e '^/var/cache/debconf/' -e '^/var/cache/ldconfig/' \
			-e '^/var/log/' -e "/$release/modules\." |
		while read -r file; do
			[ -e "$file" ] || echo "$file"
		done
}

nothing_is_left() {
	[ -d /sys/module/rdsx ] || fail "the removal has unloaded rdsx"
	rmmod rdsx
	left=$(new_files)
	[ -z "$left" ] || fail "left behind: $left"
	if grep -l rdsx $root/etc/ld.so.cache $root/var/lib/dpkg/status \
		"$root/lib/modules/$release/modules.dep"; then
		fail "these still name rdsx"
	fi
}

case $1 in
fill_cache | make_root | nothing_is_left) ;;
*) [ -n "${INSIDE_ROOT-}" ] || INSIDE_ROOT=1 exec chroot $root sh "$0" "$@" ;;
esac
set -x
"$@"
