#!/usr/bin/env bash
# Checks that the root module's packages, and their tests, import each other only
# in the allowed directions.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

module=$(go list -m)

# A layer is a top-level folder, or one folder of controller/. Packages of one
# layer may import each other.
layer_of() {
	local top second
	IFS=/ read -r top second _ <<<"${1#"$module/"}"
	if [[ $1 == "$module" ]]; then
		echo main
	elif [[ $top == controller && -n $second ]]; then
		echo "$top/$second"
	else
		echo "$top"
	fi
}

# A layer that is not listed may import nothing of ours.
allowed_for() {
	case $1 in
	main | app | scripts) echo all ;;
	settings | datastore | internal) echo types ;;
	controller/policy) echo types settings ;;
	controller/*) echo types settings datastore controller/policy internal ;;
	*) echo nothing ;;
	esac
}

packages=$(go list -f '{{.ImportPath}} {{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}' ./...)
status=0
while read -r package imports; do
	layer=$(layer_of "$package")
	allowed=$(allowed_for "$layer")
	if [[ $package/ == */util/* ]]; then
		echo "${package#"$module/"}: name the package for what it does, not util" >&2
		status=1
	fi
	for import in $imports; do
		[[ $import == "$module"/* && $allowed != all ]] || continue
		if [[ " $layer $allowed " != *" $(layer_of "$import") "* ]]; then
			echo "${package#"$module/"} imports ${import#"$module/"}, but $layer may import: $allowed" >&2
			status=1
		fi
	done
done <<<"$packages"
exit $status
