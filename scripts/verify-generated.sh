#!/usr/bin/env bash
# Checks that the generated files are current. It generates in a copy of the
# working tree, so uncommitted work is checked too, and never overwritten.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/current"
find . -mindepth 1 -maxdepth 1 ! -name .git ! -name bin ! -name dist -exec cp -R {} "$scratch/current" \;
cd "$scratch"
cp -R current generated

(cd generated && scripts/generate.sh)
if ! diff -ru current generated >&2; then
	echo "The generated files are out of date: run make generate" >&2
	exit 1
fi
