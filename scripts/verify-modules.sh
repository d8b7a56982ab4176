#!/usr/bin/env bash
# Checks that both modules are tidy, and that go install can build the root one.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

status=0
if grep -nE '^[[:space:]]*(replace|exclude)([[:space:](]|$)' go.mod >&2; then
	echo "go.mod may have no replace or exclude: go install refuses a module that does" >&2
	status=1
fi
for module in . test; do
	if ! go -C "$module" mod tidy -diff >&2; then
		echo "$module/go.mod is not tidy: run go -C $module mod tidy" >&2
		status=1
	fi
done
exit $status
