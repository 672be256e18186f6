# shellcheck shell=bash
# Installing what is missing: with apt as root, and otherwise from conda-forge.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
environments=${TRAWL_ENVIRONMENTS:-$HOME/.cache/trawl}

say() { echo "trawl: $*" >&2; }
die() {
  say "$@"
  exit 1
}
have() { command -v "$1" >/dev/null; }
can_use_apt() { ((EUID == 0)) && have apt-get; }

# Two of these scripts may run at once, and package managers refuse that.
one_at_a_time() {
  mkdir -p "$environments"
  # Some shared file systems have no locks.
  (
    flock 9 2>/dev/null || true
    "${@:2}" 9>&-
  ) 9>"$environments/$1.lock"
}

missing_debian_packages() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
  done
}

# Fails if some are missing and this user cannot install them.
ensure_debian_packages() {
  local missing
  mapfile -t missing < <(missing_debian_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  can_use_apt || return 1
  say "installing ${missing[*]}"
  {
    one_at_a_time apt apt-get update -qq &&
      DEBIAN_FRONTEND=noninteractive one_at_a_time apt apt-get install -y -qq --no-install-recommends "${missing[@]}"
  } </dev/null >&2 || die "apt-get could not install ${missing[*]}"
}

# An activated shell has these as functions, which scripts do not see, and names the programs in variables.
conda_program() {
  local program
  for program in micromamba "${MAMBA_EXE-}" mamba conda "${CONDA_EXE-}"; do
    if [[ -n $program ]] && command -v "$program"; then return; fi
  done
  return 1
}

explain_how_to_get_conda() {
  die "$1 Without root, trawl installs from conda-forge, and found none of micromamba, mamba and conda.
  Try 'module avail conda', or install micromamba, a single file that needs no root:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

# ensure_conda_packages NAME PACKAGE...: in the environment $environments/NAME.
ensure_conda_packages() {
  local prefix=$environments/$1 program package action=create missing=()
  for package in "${@:2}"; do
    grep -qxF -- "$package" "$prefix/trawl-packages" 2>/dev/null || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  program=$(conda_program) || return 1
  [[ ! -d $prefix/conda-meta ]] || action=install
  say "installing ${missing[*]} from conda-forge into $prefix"
  one_at_a_time conda "$program" "$action" --yes --prefix "$prefix" --override-channels --channel conda-forge "${missing[@]}" \
    </dev/null >&2 || return 1
  printf '%s\n' "${missing[@]}" >>"$prefix/trawl-packages"
}

# Puts a compiler and the libraries in reach of this shell. Each argument, "worker" or "tests", adds its needs.
ensure_toolchain() {
  local part prefix=$environments/toolchain
  local debian=(g++ cmake ninja-build ccache libboost-dev libboost-program-options-dev libboost-regex-dev
    libcurl4-openssl-dev libfmt-dev libsqlite3-dev libsqlitecpp-dev libyaml-cpp-dev nlohmann-json3-dev)
  local conda=(cxx-compiler binutils cmake ninja ccache libboost-devel libcurl fmt sqlite sqlitecpp yaml-cpp nlohmann_json)
  local optional=(libjs-chart.js)
  for part in "$@"; do
    case $part in
      worker) debian+=(libjpeg-dev libpng-dev zlib1g-dev) conda+=(libjpeg-turbo libpng zlib) ;;
      tests)
        debian+=(libgtest-dev libgmock-dev librapidcheck-dev python3-pytest shellcheck git curl unzip openssh-client openssh-server)
        conda+=(gtest gmock rapidcheck pytest shellcheck git curl unzip openssh)
        debian+=(python3-jsonschema python3-ruamel.yaml zsh) conda+=(jsonschema ruamel.yaml zsh)
        optional+=(chromium chromium-driver python3-selenium poppler-utils bubblewrap bindfs sshfs libze-dev)
        ;;
    esac
  done
  # conda-forge has none of these. CMake downloads Chart.js instead, and the tests that need a browser skip.
  (ensure_debian_packages "${optional[@]}") || true
  # Once the conda-forge toolchain is in use it stays so, or every change of needs would rebuild everything.
  if [[ $(cat "$root/build/toolchain" 2>/dev/null) != "$prefix" ]] && ensure_debian_packages "${debian[@]}"; then
    toolchain=/usr
    return
  fi
  conda_program >/dev/null || [[ -d $prefix ]] || explain_how_to_get_conda "A compiler or a library is missing."
  ensure_conda_packages toolchain "${conda[@]}" || die "the build tools could not be installed from conda-forge"
  toolchain=$prefix
}

# with_toolchain COMMAND...: the user's own PATH, which decides the Python that a sweep runs, is left alone.
with_toolchain() {
  if [[ $toolchain == /usr ]]; then
    "$@"
  else
    PATH=$toolchain/bin:$PATH CC=$toolchain/bin/cc CXX=$toolchain/bin/c++ CMAKE_PREFIX_PATH=$toolchain "$@"
  fi
}
