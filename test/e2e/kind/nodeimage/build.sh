#!/usr/bin/env bash
# Prints the path of a Kind node's root file system, for docker import. On first use
# it assembles that from Debian, conda-forge and the files under root/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
umask 022

# shellcheck source=scripts/versions.env
source ../../../../scripts/versions.env
kubernetes=$CONDA_KUBERNETES_VERSION etcd=$CONDA_ETCD_VERSION
suite=bookworm
packages=systemd,containerd,runc,containernetworking-plugins,iptables,nftables,iproute2,conntrack,procps

digest() { sha256sum | cut -c 1-12; }
cache=${UNMOOR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/unmoor}/kind
debian=$cache/debian-$(echo "$suite $packages" | digest).tar
node=$cache/node-$kubernetes-$etcd-$(find build.sh root -type f | LC_ALL=C sort | xargs sha256sum | digest).tar
if [[ -e $node ]]; then
	echo "$node"
	exit
fi

echo "Assembling a Kind node image; this happens once and takes a few minutes" >&2
mkdir -p "$cache"
staging=$(mktemp -d "$cache/staging.XXXXXX")
trap 'rm -rf --one-file-system "$staging"' EXIT
root=$staging/root

if [[ ! -e $debian ]]; then
	mmdebstrap --quiet --variant=minbase --include="$packages" "$suite" "$staging/debian.tar" >&2
	mv "$staging/debian.tar" "$debian"
fi
mkdir "$root"
tar --extract --file "$debian" --directory "$root" --exclude './dev/*'

micromamba create --yes --quiet --no-deps --prefix "$staging/conda" --override-channels --channel conda-forge \
	kubernetes-{server,node,client}="$kubernetes" etcd="$etcd" >&2
install "$staging"/conda/bin/{kubeadm,kubelet,kubectl} "$root/usr/bin"
cp --recursive root/. "$root"
echo "v$kubernetes" >"$root/kind/version"

# These would act on the machine's devices and kernel.
systemctl=(chroot "$root" systemctl --quiet)
"${systemctl[@]}" mask systemd-{udevd,sysctl,binfmt,modules-load,pstore}.service {console-getty,getty-static}.service \
	getty.target proc-sys-fs-binfmt_misc.{automount,mount} {apt-daily,apt-daily-upgrade,fstrim}.timer
"${systemctl[@]}" enable containerd.service kubelet.service

# image ROLE NAME CONFIG PROGRAM... writes an image archive that has the programs,
# and the node's copies of the libraries that they load.
image() {
	local role=$1 name=registry.k8s.io/$2 config=$3 dir program library
	shift 3
	dir=$(mktemp -d "$staging/image.XXXXXX")
	for program; do
		install -D "$program" "$dir/files/usr/local/bin/${program##*/}"
		install "$program" "$root/inspected"
		for library in $(chroot "$root" ldd /inspected 2>/dev/null | grep -o '/[^ ]*') /lib64/ld-linux-x86-64.so.2; do
			install -D <(chroot "$root" cat "$library") "$dir/files$library"
		done
		rm "$root/inspected"
	done
	tar --create --file "$dir/layer.tar" --directory "$dir/files" .
	jq --null-input --argjson config "$config" --arg layer "sha256:$(sha256sum <"$dir/layer.tar" | cut -d ' ' -f 1)" \
		'{os: "linux", architecture: "amd64", config: ($config + {Env: ["PATH=/usr/local/bin"]}),
		rootfs: {type: "layers", diff_ids: [$layer]}}' >"$dir/config.json"
	jq --null-input --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$dir/manifest.json"
	mkdir -p "$root/kind/images/$role"
	tar --create --file "$root/kind/images/$role/${1##*/}.tar" --directory "$dir" manifest.json config.json layer.tar
}

# The names are those that kubeadm asks for.
bin=$staging/conda/bin
image all pause:3.10.1 '{"Entrypoint": ["sleep", "infinity"]}' "$root/usr/bin/sleep"
image all "kube-proxy:v$kubernetes" '{}' "$bin/kube-proxy" "$root/usr/sbin/nft"
image control-plane "etcd:$etcd-0" '{}' "$bin/etcd"
for program in kube-{apiserver,controller-manager,scheduler}; do
	image control-plane "$program:v$kubernetes" '{}' "$bin/$program"
done

tar --create --file "$staging/node.tar" --directory "$root" .
rm -f "$cache"/node-*.tar
mv "$staging/node.tar" "$node"
echo "$node"
