# shellcheck shell=bash
# Bash completion for coalesced. Commands and options come from its own --help.

_coalesced_choices() {
    local program=$1 previous=$2 typed=${COMP_WORDS[*]:1:COMP_CWORD-1} command
    if [[ $previous == --to ]]; then
        echo earliest latest current group:
        return
    fi
    while read -r command; do
        if [[ "$typed " == "$command "* ]]; then
            # shellcheck disable=SC2086 # a command can be two words
            "$program" $command --help | grep -oP '^ +(-\w, )?\K--[a-z]+'
        elif [[ $command == "${typed:+$typed }"* ]]; then
            command=${command#"${typed:+$typed }"}
            echo "${command%% *}"
        fi
    done < <("$program" --help | grep -oP '^  \K[a-z]+( [a-z]+)?(?=  +[A-Z])')
}

_coalesced() {
    mapfile -t COMPREPLY < <(compgen -W "$(_coalesced_choices "$1" "$3")" -- "$2")
    # A file name follows these.
    [[ $3 != -c && $3 != --config ]] || COMPREPLY=()
}

complete -o default -F _coalesced coalesced
