#!/usr/bin/env bash
# Installs what `make e2e` needs on Debian or Ubuntu. A program that is already there
# is left alone: Docker's own containerd, for one, conflicts with the distribution's.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

packages=()
for need in containerd:containerd runc:runc ip:iproute2 nft:nftables nsenter:util-linux tini:tini; do
	command -v "${need%:*}" >/dev/null || packages+=("${need#*:}")
done
[[ -x /usr/lib/cni/ptp || -x /usr/libexec/cni/ptp || -x /opt/cni/bin/ptp ]] || packages+=(containernetworking-plugins)
((${#packages[@]} > 0)) || exit 0

if ! command -v apt-get >/dev/null; then
	echo "There is no apt-get. Install your system's counterparts of: ${packages[*]}" >&2
	exit 1
fi
as_root=()
[[ $EUID == 0 ]] || as_root=(sudo)
"${as_root[@]}" apt-get update
"${as_root[@]}" apt-get install --yes --no-install-recommends "${packages[@]}"
