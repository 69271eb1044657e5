#!/bin/busybox sh
# shellcheck shell=dash
# The first process of a guest. Results leave through the console, the one device that every
# guest kernel drives without a module.
/bin/busybox --install -s /bin
export PATH=/work:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
cd /work || exit

{
	sh /script </dev/null
	echo $? >/out/.status
} 2>&1 | cat

dmesg -n 1
echo
echo "=== results ==="
tar -C /out -cz . | base64
echo "=== end ==="
stty sane # Waits until the console has drained.
poweroff -f
