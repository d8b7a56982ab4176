#!/bin/bash
# The first process of the private Docker engine, in new process, mount and cgroup
# namespaces. Its mounts keep dockerd from changing anything outside the directory.
set -euo pipefail
dir=$1

ip link set lo up
for area in fs kernel vm; do
	mount --bind -o ro "/proc/sys/$area" "/proc/sys/$area"
done
for private in /run /opt /etc/docker; do
	[[ ! -d $private ]] || mount -t tmpfs -o mode=755 tmpfs "$private"
done
# Kind mounts /lib/modules in each node, and Docker would create a missing one.
if [[ ! -d /lib/modules ]]; then
	mkdir -p "$dir/lib/modules"
	mount -t overlay -o "lowerdir=$dir/lib:$(realpath /lib)" overlay /lib
fi

# A new mount of a hierarchy shows only what is below the engine's own cgroup.
mapfile -t hierarchies < <(findmnt --noheadings --raw --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)
for hierarchy in "${hierarchies[@]}"; do
	read -r path type options <<<"$hierarchy"
	umount --lazy "$path"
	mount -t "$type" -o "$options" "$type" "$path"
done
# On v2, a cgroup with processes cannot pass its controllers on.
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
	mkdir /sys/fs/cgroup/engine
	echo 0 >/sys/fs/cgroup/engine/cgroup.procs
	sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi

# With its own loopback as the DNS server, a container asks nobody for other names.
echo '{}' >"$dir/daemon.json"
exec tini -s -- dockerd --config-file "$dir/daemon.json" --host "unix://$dir/docker.sock" --data-root "$dir/docker" \
	--storage-driver overlay2 --exec-opt native.cgroupdriver=cgroupfs --oom-score-adjust 0 --dns 127.0.0.1 \
	--add-runtime "modest=$dir/runc" --default-runtime modest
