#!/bin/bash
# Checks the layout: includes run one way, and no folder of the product is too large.
#
# Each line of the table is a folder, and the folders that it builds on. It may include its own
# headers, theirs, and whatever they may include. A line can name only folders above it, so there
# can be no cycle.
set -euo pipefail

most_sources=20
status=0
declare -A may_include=()

complain() {
    echo "$*" >&2
    status=1
}

while read -r folder bases; do
    may_include[$folder]=" $folder "
    for base in $bases; do
        [[ -v may_include[$base] ]] || complain "$0: $base must be listed above $folder"
        may_include[$folder]+=${may_include[$base]-}
    done
    may_include[$folder]=" $(xargs -n1 <<<"${may_include[$folder]}" | sort -u | xargs) "
done <<'LAYERS'
base
arch                       base
arch/alpha                 arch
arch/arm64                 arch
arch/arm64/kmod            arch/arm64
arch/ppc64                 arch
arch/riscv                 arch
arch/x86                   arch
arch/x86/inline            arch/x86
arch/ports                 arch/alpha arch/arm64 arch/ppc64 arch/riscv arch/x86
proto                      arch
daemon/ipc                 proto
arch/riscv/kmod            arch/riscv daemon/ipc
arch/riscv/kmod/driver     arch/riscv/kmod
arch/riscv/kmod/libc
daemon/ipc/sdtrig          arch/riscv/kmod
daemon/bpf                 daemon/ipc arch/arm64 arch/x86
daemon/broker              daemon/ipc arch/arm64 arch/x86
daemon/broker/server       daemon/broker daemon/ipc/sdtrig
daemon/tracee/thread       daemon/ipc
daemon/tracee/syscall      daemon/tracee/thread
daemon/tracee              daemon/tracee/syscall
daemon/engine              daemon/tracee
daemon/engine/bpf          daemon/engine arch/arm64
daemon/engine/breakpoints  daemon/engine
daemon/engine/inline       daemon/engine/bpf arch/x86/inline
daemon/engine/pages        daemon/engine
daemon/engine/sdtrig       daemon/engine/bpf daemon/ipc/sdtrig
daemon/engine/slots        daemon/engine arch/ppc64 arch/x86
daemon/engine/step         daemon/engine
daemon/worker              daemon/engine/bpf daemon/engine/sdtrig
daemon/worker/methods      daemon/worker
daemon                     daemon/broker/server daemon/worker/methods
debuginfo/names            base
debuginfo/elf              debuginfo/names arch
debuginfo/dwarf            debuginfo/elf
debuginfo/address_space    debuginfo/dwarf
debuginfo/types            debuginfo/address_space
debuginfo/unwind           debuginfo/address_space
debuginfo/syntax           debuginfo/types
debuginfo/ir               debuginfo/syntax
debuginfo/operand          debuginfo/ir debuginfo/unwind
debuginfo/library          debuginfo/operand
debuginfo/expr             debuginfo/library
debuginfo/inspect          debuginfo/expr
debuginfo/typeinfer        debuginfo/operand
debuginfo/disassembly      debuginfo/typeinfer
client/lib/rpc             proto
client/lib/analysis        proto debuginfo/inspect debuginfo/disassembly
client/lib/target          client/lib/rpc client/lib/analysis arch/x86
client/lib/hit             client/lib/target
client/lib/watch           client/lib/hit
client/lib/control         client/lib/watch
client/lib                 client/lib/control
client/lib/why/slice       client/lib/control
client/lib/why             client/lib client/lib/why/slice
client/ctl/output          client/lib/why
client/ctl/commands        client/ctl/output
client/ctl                 client/ctl/commands
client/gdb                 client/lib
client/gdb/handlers        client/gdb
client/dap                 client/lib
LAYERS

while read -r folder; do
    if [[ ! -v may_include[$folder] ]]; then
        complain "$folder is not listed in $0"
        continue
    fi
    sources=$(find "$folder" -maxdepth 1 -name '*.c' | wc -l)
    ((sources <= most_sources)) || complain "$folder has $sources .c files: split it"
    while IFS='"' read -r place header _; do
        [[ ${may_include[$folder]} == *" ${header%/*} "* ]] ||
            complain "${place%#*} $folder may not include $header"
    done < <(grep -Hns '^#include "[^"]*/' "$folder"/*.[ch])
done < <(find base arch proto daemon debuginfo client -name '*.[ch]' -printf '%h\n' | sort -u)
exit $status
