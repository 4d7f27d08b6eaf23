# shellcheck shell=bash
# bash completion for debugdctl.
_debugdctl() {
    local found helper=${BASH_SOURCE[0]%/*}/../../debugd/debugd-complete
    COMPREPLY=()
    if ! found=$("$helper" "$COMP_CWORD" "${COMP_WORDS[@]}"); then
        compopt -o default
    elif [[ $found ]]; then
        mapfile -t COMPREPLY <<<"$found"
    fi
}
complete -F _debugdctl debugdctl
