#!/busybox sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
# Mounts the host's files in a guest, and hands over to agent.py.
set -e

/busybox mkdir -p /bin /host /proc /dev
/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in /modules/*; do
	insmod "$module"
done

# 5.10 allocates so much in one piece, twice, for every request.
case $(uname -r) in
5.10.*) msize=32768 ;;
*) msize=512000 ;;
esac
mount -t 9p -o ro,trans=virtio,cache=loose,msize=$msize host /host
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t debugfs debug /host/sys/kernel/debug
mount -t tracefs trace /host/sys/kernel/tracing
mount -t cgroup2 cgroup /host/sys/fs/cgroup
mount -t devtmpfs dev /host/dev
mkdir /host/dev/pts
mount -t devpts pts /host/dev/pts
ln -s /proc/self/fd /host/dev/fd
ln -s fd/0 /host/dev/stdin
ln -s fd/1 /host/dev/stdout
ln -s fd/2 /host/dev/stderr
mount -t tmpfs run /host/run
mkdir -m 1777 /host/run/share /host/run/tmp
mount -t 9p -o trans=virtio,msize=$msize share /host/run/share

# The host's modules are another kernel's.
echo > /proc/sys/kernel/modprobe
# The default since 5.16.
ulimit -l 8192
cp /agent.py /host/run
exec chroot /host /usr/bin/python3 -I -S /run/agent.py
