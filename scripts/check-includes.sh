#!/bin/bash
# Includes run one way. Each line below is a folder, and the folders that it may include.
set -euo pipefail

status=0
while read -r folder allowed; do
    pattern="$folder|${allowed// /|}"
    if grep -rnE --include='*.[ch]' '^#include "[a-z]+/' "$folder" |
        grep -vE "#include \"($pattern)[/.]"; then
        echo "$folder may include only: $allowed" >&2
        status=1
    fi
done <<'LAYERS'
base base
arch base
proto base arch
debuginfo base arch
daemon base arch proto
daemon/broker base arch proto daemon/loop daemon/engine/bpf/table
daemon/tracee base arch proto daemon/loop
daemon/engine base arch proto daemon/loop daemon/tracee daemon/broker/request
client/lib base arch proto debuginfo
client/ctl base arch proto debuginfo client/lib
client/gdb base arch proto debuginfo client/lib
client/dap base arch proto debuginfo client/lib
LAYERS
exit $status
