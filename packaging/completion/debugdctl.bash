# shellcheck shell=bash
# bash completion for debugdctl.
_debugdctl() {
    local helper=${BASH_SOURCE[0]%/*}/../../debugd/debugd-complete found words=() index i

    # bash makes three words of --option=value.
    for i in "${!COMP_WORDS[@]}"; do
        ((i != COMP_CWORD)) || index=${#words[@]}
        if [[ ${COMP_WORDS[i]} != = ]]; then
            words+=("${COMP_WORDS[i]}")
        elif ((i == COMP_CWORD)); then
            words+=('')
        fi
    done
    COMPREPLY=()
    if ! found=$("$helper" "$index" "${words[@]}"); then
        compopt -o default
    elif [[ $found ]]; then
        mapfile -t COMPREPLY <<<"$found"
    fi
}
complete -F _debugdctl debugdctl
