# Read, through $BASH_ENV, by the shell of a job script and by each bash that it starts. $TRAWL_SCRIPT_MODE is
#
#   setup   Run the script, and save the shell's state before each program.
#   resume  Take up the state that the training was started from, and run that one command.
#   whole   Run the script, and save nothing.
#
# In each of them, what follows the training is skipped. The script's own options, such as -e and -u, apply here too.
# shellcheck shell=bash disable=SC1090,SC2016
# Several variables come from the files that it saves and sources.
# shellcheck disable=SC2154

if [[ -r ${TRAWL_SCRIPT_BASH_ENV-} ]]; then source "$TRAWL_SCRIPT_BASH_ENV"; fi
if [[ -z ${TRAWL_SCRIPT_MODE-} ]] || ((BASH_VERSINFO[0] < 4)); then return 0; fi

_trawl_notes=$TRAWL_SCRIPT_NOTES
_trawl_outer=${TRAWL_SCRIPT_RUNS-}
_trawl_depth=${TRAWL_SCRIPT_DEPTH:-0}
_trawl_rank=${HOROVOD_RANK:-${RANK:-${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${PMIX_RANK:-${PALS_RANKID:-${SLURM_PROCID:-0}}}}}}}
_trawl_events=$TRAWL_EVENTS.$_trawl_rank
if [[ $_trawl_depth == 0 || $_trawl_rank == 0 ]]; then _trawl_rank=0 _trawl_events=$TRAWL_EVENTS; fi
_trawl_stop=$TRAWL_STOP
_trawl_count=0 _trawl_run='' _trawl_previous='' _trawl_skipped='' _trawl_may_have_printed='' _trawl_leaves=''
_trawl_program="$0 ${BASH_EXECUTION_STRING-}"
printf -v _trawl_arguments ' %q' "$@"
declare -A _trawl_seen=() _trawl_background=() _trawl_start=()
export TRAWL_SCRIPT_DEPTH=$((_trawl_depth + 1))
unset TRAWL_SCRIPT_BEGAN

# The shell keeps these itself.
_trawl_is_special() {
  case $1 in
    BASH* | COMP_* | EPOCH* | FUNCNAME | RANDOM | SRANDOM | SECONDS | LINENO | PPID | SHELLOPTS | SHLVL | UID | EUID | \
      DIRSTACK | GROUPS | PIPESTATUS | HISTCMD | PWD | _ | _trawl_* | TRAWL_SCRIPT_*) return 0 ;;
  esac
  return 1
}

for _trawl_name in $(compgen -e); do
  _trawl_is_special "$_trawl_name" || _trawl_start[$_trawl_name]=${!_trawl_name-}
done

# Outside a job there is one task, and nothing to launch it with.
if [[ $_trawl_depth == 0 && -z ${SLURM_JOB_ID-} ]]; then
  srun() {
    while (($#)) && { [[ $1 == -* ]] || ! type -P -- "$1" >/dev/null; }; do shift; done
    "$@"
  }
fi

_trawl_save() {
  local _trawl_name _trawl_names=() _trawl_kept=() _trawl_words=''
  eval "_trawl_names=($_trawl_all_names)"
  for _trawl_name in "${_trawl_names[@]}"; do
    _trawl_is_special "$_trawl_name" || _trawl_kept+=("$_trawl_name")
  done
  if (($#)); then printf -v _trawl_words ' %q' "$@"; fi
  {
    shopt -p extglob nullglob globstar dotglob || :
    declare -f
    declare -p "${_trawl_kept[@]}"
    umask -p
    printf 'builtin cd -- %q\n' "$PWD"
  } >|"$_trawl_notes/$_trawl_run.state"
  printf '%s=%q\n' _trawl_then_program "$_trawl_program" _trawl_then_arguments "$_trawl_arguments" \
    _trawl_words "$_trawl_words" _trawl_command "$_trawl_text" _trawl_line "$_trawl_line" \
    _trawl_scope "$_trawl_scope" _trawl_shell "$_trawl_notes/$_trawl_depth.$_trawl_rank.$$" >|"$_trawl_notes/$_trawl_run"
}

_trawl_has_trained() {
  local _trawl_said=''
  if [[ -n ${TRAWL_SCRIPT_ASKS-} && -n $_trawl_may_have_printed && $_trawl_depth == 0 && $$ == "$BASHPID" ]]; then
    : >|"$_trawl_stop.asked"
    while [[ -e $_trawl_stop.asked ]]; do command -p sleep 0.02; done
  fi
  _trawl_may_have_printed=''
  if [[ -e $_trawl_stop || -e $_trawl_stop.trained ]]; then return 0; fi
  # A program that fails after it has imported a framework was probably about to train.
  if [[ $1 != 0 && -e $_trawl_stop.$_trawl_run ]]; then return 0; fi
  if [[ -s $_trawl_events ]]; then IFS='' read -r -d '' -n 100000 _trawl_said <"$_trawl_events" || :; fi
  [[ $_trawl_said == *'"seconds"'* || $_trawl_said == *'"error"'* ]]
}

# Goes through the rest of the script with every program skipped, to see whether it would train again.
_trawl_skip() {
  if [[ -n $_trawl_leaves ]] || ((++_trawl_skipped > 1000)); then exit 0; fi
  # In one of the script's own traps, bash gives the text of the command before.
  if [[ $_trawl_text == "$_trawl_previous" ]]; then return 1; fi
  _trawl_previous=$_trawl_text
  if [[ $_trawl_text != *'>'* ]]; then
    case $_trawl_word in
      '[' | '[[' | '(('* | test | for | case | wait | break | continue | return | exit | shift | false) return 0 ;;
      *=*) if [[ $_trawl_text == "$_trawl_word" ]]; then return 0; fi ;;
      srun) ;;
      *) if declare -F -- "$_trawl_word" >/dev/null; then return 0; fi ;;
    esac
  fi
  local _trawl_key="$_trawl_line $_trawl_text"
  printf '%s\0' "$_trawl_line" "${_trawl_seen[$_trawl_key]-}" "$_trawl_text" >>"$_trawl_notes/skipped"
  return 1
}

# Before each command, with its status, line and text, then the positional parameters, and last $_.
_trawl_before() {
  local _trawl_status=$1 _trawl_line=$2 _trawl_text=$3 _trawl_word=${3%%[[:space:]]*} _trawl_scope=script _trawl_at=1
  if [[ ${BASH_SOURCE[1]-} == "${BASH_SOURCE[0]}" ]]; then return 0; fi
  if ((_trawl_depth > 0)); then
    _trawl_line=${TRAWL_SCRIPT_LINE:-0}
  else
    while [[ ${BASH_SOURCE[_trawl_at]-$0} != "$0" ]]; do _trawl_line=${BASH_LINENO[_trawl_at++]}; done
  fi
  if [[ -z $_trawl_skipped ]] && _trawl_has_trained "$_trawl_status"; then
    trap - EXIT ERR RETURN
    if [[ $_trawl_status != 0 && $_trawl_word != wait ]]; then exit "$_trawl_status"; fi
    _trawl_skipped=0
    set +eu
    shopt -s extdebug
    # The variable is set even though the command is skipped.
    trap '{ :; } <<<"${_trawl_leaves:=1}"' EXIT
  fi
  if [[ -n $_trawl_skipped ]]; then
    _trawl_skip
    return
  fi
  _trawl_previous=$_trawl_text
  case ${FUNCNAME[1]-main} in main | source) ;; *) _trawl_scope=function ;; esac
  local _trawl_key="$_trawl_line $_trawl_text"
  if [[ $TRAWL_SCRIPT_MODE == setup && -z ${_trawl_seen[$_trawl_key]-} ]]; then
    printf '%s\0' "$_trawl_line" "$_trawl_scope" "$BASH_SUBSHELL" "$_trawl_text" \
      >>"$_trawl_notes/$_trawl_depth.$_trawl_rank.$$.commands"
  fi
  case $_trawl_word in
    '[' | '[[' | '(('* | : | test | for | case | wait | break | continue | return | exit | shift | true | false | echo | \
      printf | export | local | declare | unset | set | cd | read | trap) _trawl_word='' ;;
    *=*) if [[ $_trawl_text == "$_trawl_word" ]]; then _trawl_word=''; fi ;;
  esac
  if [[ -z $_trawl_word ]]; then
    _trawl_seen[$_trawl_key]=builtin
    return 0
  fi
  # It ran before, and something has been sent to the background since.
  if [[ ${_trawl_background[$_trawl_key]-${!:-}} != "${!:-}" ]]; then
    printf '%s\0' "$_trawl_line" again '' >>"$_trawl_notes/skipped"
  fi
  _trawl_seen[$_trawl_key]=again _trawl_background[$_trawl_key]=${!:-}
  _trawl_may_have_printed=1
  _trawl_run=$_trawl_depth.$_trawl_rank.$BASHPID.$((++_trawl_count))
  # A module system may have put its own file there.
  if [[ ${BASH_ENV-} != '${TRAWL_SCRIPT_HOOK}' ]]; then export TRAWL_SCRIPT_BASH_ENV=${BASH_ENV-}; fi
  export BASH_ENV='${TRAWL_SCRIPT_HOOK}' TRAWL_SCRIPT_LINE=$_trawl_line TRAWL_SCRIPT_RUNS="$_trawl_outer $_trawl_run"
  if [[ $TRAWL_SCRIPT_MODE == setup ]]; then _trawl_save "${@:4:$#-4}"; fi
  if ((_trawl_depth == 0)); then printf '%s\0' "$_trawl_line" "$_trawl_run" >|"$_trawl_notes/latest"; fi
  return 0
}

# Finds the variables that this trial starts with other values of, and the assignments that have to be made again
# for that. Fails, with the line in $_trawl_line, if any other command of the set-up uses such a value.
_trawl_compare() {
  local name line scope subshell text target tainted=_trawl_none word='[^[:alnum:]_]' redone_in=99
  local value='([^[:space:]"'\'']|"[^"]*"|'\''[^'\'']*'\''|\$\(.*\))*' arguments='\$\{?[1-9@*#]|^(shift|getopts)'
  local assignment="^(export +)?([[:alpha:]_][[:alnum:]_]*)=($value)\$"
  local -A then_start=()
  source "$_trawl_shell.start"
  _trawl_names=("${!then_start[@]}") _trawl_changed=() _trawl_redone=()
  for name in "${!then_start[@]}" "${!_trawl_start[@]}"; do
    if [[ ${then_start[$name]-unset} != "${_trawl_start[$name]-unset}" ]]; then
      _trawl_changed+=("$name")
      tainted+="|$name"
    fi
  done
  if [[ $_trawl_arguments == "$_trawl_then_arguments" ]]; then
    arguments='^$'
  elif [[ $_trawl_depth == 0 && $_trawl_scope == script && $_trawl_words == "$_trawl_then_arguments" ]]; then
    _trawl_words=$_trawl_arguments
  else
    return 1
  fi
  while IFS='' read -r -d '' line && IFS='' read -r -d '' scope && IFS='' read -r -d '' subshell &&
    IFS='' read -r -d '' text && [[ $text != "$_trawl_command" ]]; do
    if ((subshell > redone_in)); then continue; fi
    redone_in=99
    if [[ $text =~ (^|$word)($tainted)($word|$) ]] || [[ $scope == script && $text =~ $arguments ]]; then
      if [[ $text =~ $assignment ]]; then
        target=${BASH_REMATCH[2]}
        # One that builds on the variable's earlier value would find its later one.
        if [[ ${BASH_REMATCH[3]} =~ (^|$word)$target($word|$) && "$tainted|" != *"|$target|"* ]]; then
          _trawl_line=$line
          return 1
        fi
        tainted+="|$target" redone_in=$subshell
        _trawl_redone+=("$text")
      elif [[ $subshell != 0 || $text == *[\>\|]* || ! $text =~ ^(echo|printf|export\ +[[:alnum:]_]+$) ]]; then
        _trawl_line=$line
        return 1
      fi
    elif [[ $text == 'ulimit '* ]]; then
      _trawl_redone+=("$text")
    fi
  done <"$_trawl_shell.commands"
}

if [[ $TRAWL_SCRIPT_MODE == resume ]]; then
  _trawl_saved=$_trawl_notes/resume.$_trawl_depth.$_trawl_rank
  if [[ -e $_trawl_saved ]] && source "$_trawl_saved" && [[ $_trawl_program == "$_trawl_then_program" ]] && _trawl_compare; then
    # Not in a function, where the variables would be local.
    unset -v "${_trawl_names[@]}" 2>/dev/null
    source "$_trawl_saved.state" 2>/dev/null
    for _trawl_name in "${_trawl_changed[@]}"; do
      if [[ -n ${_trawl_start[$_trawl_name]+set} ]]; then
        export "$_trawl_name=${_trawl_start[$_trawl_name]}"
      else
        unset -v "$_trawl_name"
      fi
    done
    eval "set -- $_trawl_words"
    for _trawl_text in "${_trawl_redone[@]}"; do eval "$_trawl_text"; done
    export TRAWL_SCRIPT_LINE=$_trawl_line
    eval "$_trawl_command"
    exit
  fi
  if ((_trawl_depth == 0)); then
    echo "${_trawl_line-}" >"$_trawl_notes/differs"
    exit 1
  fi
  TRAWL_SCRIPT_MODE=whole
fi

# One that starts this late was started by the training.
if _trawl_has_trained 0 && [[ $_trawl_rank == 0 ]]; then return 0; fi
[[ -d $_trawl_notes ]] || command -p mkdir -p "$_trawl_notes"
if [[ $TRAWL_SCRIPT_MODE == setup ]]; then
  printf -v _trawl_all_names '"${!%s@}" ' {a..z} {A..Z} _
  for _trawl_name in "${!_trawl_start[@]}"; do
    printf 'then_start[%s]=%q\n' "$_trawl_name" "${_trawl_start[$_trawl_name]}"
  done >"$_trawl_notes/$_trawl_depth.$_trawl_rank.$$.start"
fi
set -T
trap '{ _trawl_before "$?" "$LINENO" "$BASH_COMMAND" "$@" "$_"; } 2>/dev/null' DEBUG
