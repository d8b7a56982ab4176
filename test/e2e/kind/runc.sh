#!/bin/bash
# runc, without asking for CAP_SYS_RESOURCE. Docker asks for every capability for a
# privileged container, which fails where root lacks that one. Nodes do not need it.
set -euo pipefail

# Not jq, which rounds the 64-bit limits in these files.
drop='s/"CAP_SYS_RESOURCE",//g'
previous=
for argument; do
	case $previous in
	--bundle) sed -i "$drop" "$argument/config.json" ;;
	--process) sed -i "$drop" "$argument" ;;
	esac
	previous=$argument
done
exec runc "$@"
