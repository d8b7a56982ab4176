#!/usr/bin/env bash
# Prints the path of a pinned tool, installing it into the cache on first use.
# Only the path goes to standard output.
set -euo pipefail

# shellcheck source=scripts/versions.env
source "$(dirname "${BASH_SOURCE[0]}")/versions.env"

name=${1:-}
case $name in
actionlint)
	version=$ACTIONLINT_VERSION
	package=github.com/rhysd/actionlint/cmd/actionlint
	on_conda=true
	;;
controller-gen)
	version=$CONTROLLER_GEN_VERSION
	package=sigs.k8s.io/controller-tools/cmd/controller-gen
	on_conda=false
	;;
golangci-lint)
	version=$GOLANGCI_LINT_VERSION
	package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	on_conda=true
	;;
helm)
	version=$HELM_VERSION
	package=helm.sh/helm/v4/cmd/helm
	on_conda=true
	conda_name=kubernetes-helm
	;;
*)
	echo "usage: $0 actionlint|controller-gen|golangci-lint|helm" >&2
	exit 2
	;;
esac

# The same directory as Go's os.UserCacheDir, which the test cluster uses.
case $(uname -s) in
Darwin) user_cache=$HOME/Library/Caches ;;
*) user_cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
dir=${UNMOOR_CACHE:-$user_cache/unmoor}/tools/$name-$version
mkdir -p "$dir"
dir=$(cd "$dir" && pwd)

install_from_conda() {
	$on_conda && command -v micromamba >/dev/null || return 1
	echo "Installing $name $version from conda-forge" >&2
	micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${conda_name:-$name}=$version" >&2
}

install_from_module() {
	echo "Building $name $version; this happens once and can take a few minutes" >&2
	GOBIN=$1/bin go install "$package@v$version" >&2
}

if [[ ! -x $dir/$name ]]; then
	# The binary arrives by a rename, so neither an interrupted install nor two
	# at once can leave half of one behind.
	staging=$(mktemp -d "$dir/staging.XXXXXX")
	trap 'rm -rf "$staging"' EXIT
	install_from_conda "$staging/prefix" || install_from_module "$staging/prefix"
	mv -f "$staging/prefix/bin/$name" "$dir/$name"
fi
echo "$dir/$name"
