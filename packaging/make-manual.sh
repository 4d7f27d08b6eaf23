#!/bin/bash
# make-manual.sh NAME.SECTION VERSION PAGE.md...: prints a man page made of those pages of docs/.
set -euo pipefail

declare -A purposes=(
    [debugdctl]="find out who touches memory in a running program"
    [debugd-gdbserver]="GDB remote protocol server with fast hardware watchpoints"
    [debugd-dap]="Debug Adapter Protocol server with data breakpoints"
    [debugd]="daemon that owns the hardware watchpoint slots"
)
name=${1%.*} section=${1##*.} version=$2
shift 2

{
    printf '# NAME\n\n%s - %s\n\n' "$name" "${purposes[$name]}"
    # A link to another page is of no use here, and a table's cells would not wrap.
    awk 'FNR == 1 { print "" }
        /^```/ { in_code = !in_code }
        !in_code && /^\|/ {
            gsub(/\\\|/, "\\&#124;")
            if (++row <= 2) next
            cells = split($0, cell, / *\| */)
            printf "%s\n: %s", cell[2] == "" ? "-" : cell[2], cell[3]
            for (i = 4; i < cells; i++) if (cell[i] != "") printf "; %s", cell[i]
            print "\n"
            next
        }
        { row = 0; print }' "$@" | sed -E 's/\[([^]]+)\]\([^)]+\)/\1/g; s/&#124;/|/g'
    printf '\n# SEE ALSO\n\nThe whole manual is in share/doc/debugd, under the same prefix.\n'
} | lowdown -s -t man --out-no-smarty -M "title=$name" -M "section=$section" \
    -M "source=debugd $version" -M "date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}" +%F)"
