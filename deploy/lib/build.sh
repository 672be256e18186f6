# shellcheck shell=bash
# Building into build/bin. Needs packages.sh and libtorch.sh.

# For the worker's optional backend, from wherever the compiler came.
ensure_mpi() {
  if [[ ${toolchain:?} == /usr ]]; then
    ensure_debian_packages libmpich-dev mpich
  else
    ensure_conda_packages toolchain mpich
  fi
}

# Prints the folder of a linker and a sysroot that make the portable programs need no glibc newer than 2.28.
ensure_portable_linker() {
  local platform
  # conda-forge's toolchain has no static archives, and so makes no portable programs.
  [[ ${toolchain:?} == /usr ]] || return 1
  case $(uname -m) in
    x86_64) platform=linux-64 ;;
    aarch64) platform=linux-aarch64 ;;
    *) return 1 ;;
  esac
  ensure_conda_packages portable "gxx_impl_$platform=12" "sysroot_$platform=2.28" && echo "${environments:?}/portable"
}

# build [worker] [tests]: trawl and trawl-runner, and what the arguments add.
build() {
  local options=() targets=(trawl trawl-runner portable) part
  ensure_toolchain "$@"
  options+=("-DTRAWL_PORTABLE_PREFIX=$(ensure_portable_linker || true)")
  for part in "$@"; do
    case $part in
      worker)
        libtorch=$(ensure_libtorch)
        options+=("-DTRAWL_TORCH_PREFIX=$libtorch") targets+=(trawl-worker)
        ;;
      tests)
        options+=(-DBUILD_TESTING=ON) targets+=(all)
        if ensure_mpi; then options+=(-DTRAWL_MPI=ON); fi
        ;;
    esac
  done

  build_preset release "${root:?}/build" "${targets[*]}" "${options[@]}"
  sed -n 's/^-- The portable programs/trawl: the portable programs/p' "$root/build/configure.log" >&2
}

# build_sanitized address|thread TARGET...: into build-address or build-thread.
build_sanitized() {
  ensure_toolchain worker tests
  if [[ $1 == address ]]; then
    if [[ $toolchain != /usr ]] || ! ensure_debian_packages clang-14 libclang-rt-14-dev llvm-14; then
      die "this needs Debian's clang-14, libclang-rt-14-dev, llvm-14 and libraries, which only root can install"
    fi
  fi
  build_preset "$1" "$root/build-$1" "${*:2}"
}

# build_preset PRESET FOLDER 'TARGET...' [option of CMake...]
build_preset() {
  local log=$2/configure.log wanted
  read -ra wanted <<<"$3"
  mkdir -p "$2"
  if [[ $(cat "$2/toolchain" 2>/dev/null) != "${toolchain:?}" ]]; then
    rm -rf "$2/CMakeCache.txt" "$2/CMakeFiles"
    echo "$toolchain" >"$2/toolchain"
  fi
  if ! with_toolchain cmake -S "$root" --preset "$1" "${@:4}" >"$log" 2>&1; then
    cat "$log" >&2
    die "CMake could not configure the build"
  fi
  # A login node has many cores and many users.
  with_toolchain cmake --build "$2" --target "${wanted[@]}" \
    --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(($(nproc) < 8 ? $(nproc) : 8))}" >&2
}
