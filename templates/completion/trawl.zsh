#compdef trawl
# Completion of trawl for zsh. The program itself says what may come next.

_trawl() {
  local -a before=(${(Q)words[2,CURRENT-1]}) lines described
  local line found=1
  before=(${before/#\~\//$HOME/})
  if compset -P 1 '--*='; then before+=(${IPREFIX%=}); fi
  lines=(${(f)"$(${words[1]/#\~\//$HOME/} complete ${PREFIX:+--word=${(Q)PREFIX}} -- $before 2>/dev/null)"})
  for line in $lines[2,-1]; do
    described+=(${${line%%$'\t'*}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}})
  done
  _describe trawl described && found=0
  case $lines[1] in
    files) _files && found=0 ;;
    folders) _files -/ && found=0 ;;
  esac
  return found
}

# From a folder of fpath, this file is itself the function.
if [[ $funcstack[1] == _trawl ]]; then _trawl "$@"; else compdef _trawl trawl; fi
