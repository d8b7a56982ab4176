#!/usr/bin/env bash
# Runs the failover benchmark, and reports on all the results in dist/bench, those of
# earlier runs too. The arguments are the benchmark's, such as -scenario or -count.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

flags=()
# On cgroup v2 the nodes need a cgroup to themselves, as in e2e.sh.
if [[ $EUID == 0 && -e /sys/fs/cgroup/cgroup.controllers && -d /run/systemd/system ]]; then
	flags=(-exec 'systemd-run --quiet --scope --property Delegate=yes')
fi

results=$PWD/dist/bench
commit=$(git describe --always --dirty --exclude '*' 2>/dev/null || echo unknown)
scripts/e2e-build.sh
# A run that failed is in the results, so there is a report either way.
status=0
go -C test run -tags e2e "${flags[@]}" ./bench -out "$results" -commit "$commit" "$@" || status=$?
go -C test run ./bench/report -in "$results" -chart "$results/benchmarks.svg"
exit "$status"
