# Completes perdure's commands and options from its own help, and file names otherwise.
# shellcheck shell=bash

_perdure() {
  local program=$1 typed=$2 help word path=() choices
  COMPREPLY=()
  # What follows is another program's.
  [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1} " != *" -- "* ]] || return 0
  help=$("$program" --help 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $help == *$'\nCommands:\n'* ]] || break
    [[ $help == *$'\n  '"$word "* ]] || return 0
    path+=("$word")
    help=$("$program" "${path[@]}" --help 2>/dev/null)
  done
  if [[ $help == *$'\nCommands:\n'* ]]; then
    choices=$(sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p' <<<"$help")
  elif [[ $typed == -* ]]; then
    choices=$(sed -n 's/^  \(-.,\)\{0,1\}\(--[a-z][a-z0-9-]*\).*/\2/p' <<<"$help")
  fi
  # shellcheck disable=SC2207  # zsh has no mapfile, and no choice has a space.
  COMPREPLY=($(compgen -W "${choices:-}" -- "$typed"))
}

complete -o default -F _perdure perdure
