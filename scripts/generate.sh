#!/usr/bin/env bash
# Writes every generated file from the Go source.
set -euo pipefail
cd "$(dirname "$0")/.."

"$(scripts/tool.sh controller-gen)" object crd paths=./types/v1alpha1 output:crd:dir=deploy/crds
