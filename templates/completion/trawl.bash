# shellcheck shell=bash
# Completion of trawl for bash. The program itself says what may come next.

_trawl() {
  local start=$2 before=() i paths word
  # bash also cuts words at = and :, so that a value such as params.lr=0.1 arrives in parts.
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == [=:] ]] && ((${#before[@]})); then
      ((i + 1 == COMP_CWORD)) || [[ ${before[-1]} == --* ]] || ((i++))
    else
      before+=("${word/#\~\//$HOME/}")
    fi
  done
  COMPREPLY=()
  {
    read -r paths
    while IFS=$'\t' read -r word _; do
      [[ $paths != nothing ]] || printf -v word %q "$word"
      COMPREPLY+=("$word")
    done
  } < <("${1/#\~\//$HOME/}" complete ${start:+"--word=$start"} -- "${before[@]}" 2>/dev/null)
  case $paths in
    files) mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$start") ;;
    folders) mapfile -t COMPREPLY < <(compgen -d -- "$start") ;;
    *) return 0 ;;
  esac
  compopt -o filenames
}

complete -F _trawl trawl
