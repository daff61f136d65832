# Completion of weir(1) for bash. It reads the command's own --help, so it is never out of date.
# shellcheck shell=bash

_weir() {
    local weir=$1 word=$2 previous=$3 help value words
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$weir" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')"
    else
        help=$("$weir" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  -/-/p' | sed 's/  .*//')
        value=$(awk -v flag="$previous" '$1 == flag { print $2 }' <<<"$help")
        if [[ $value == *'|'* ]]; then
            words=$(tr '|' '\n' <<<"$value" | sed -n 's/^\([a-z][a-z-]*:\?\).*/\1/p')
        elif [[ ! $value && $word == -* ]]; then
            words="--help $(awk '{ print $1 }' <<<"$help")"
        fi
    fi
    # With no words to offer, bash completes file names.
    mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$word")
}

complete -o default -F _weir weir
