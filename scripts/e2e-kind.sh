#!/usr/bin/env bash
# Runs the end-to-end suite on Kind. The arguments are go test's. With
# UNMOOR_KIND_OFFLINE=1 it needs neither a running Docker nor a registry.
set -euo pipefail

UNMOOR_E2E_PROVIDER=kind exec "$(dirname "${BASH_SOURCE[0]}")/e2e.sh" "$@"
