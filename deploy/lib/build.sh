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

# build [worker] [tests]: trawl and trawl-runner, and what the arguments add.
build() {
  local options=() targets=(trawl trawl-runner portable) part log=${root:?}/build/configure.log
  ensure_toolchain "$@"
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

  mkdir -p "$root/build"
  if [[ $(cat "$root/build/toolchain" 2>/dev/null) != "${toolchain:?}" ]]; then
    rm -rf "$root/build/CMakeCache.txt" "$root/build/CMakeFiles"
    echo "$toolchain" >"$root/build/toolchain"
  fi
  if ! with_toolchain cmake -S "$root" --preset release "${options[@]}" >"$log" 2>&1; then
    cat "$log" >&2
    die "CMake could not configure the build"
  fi
  # A login node has many cores and many users.
  with_toolchain cmake --build "$root/build" --target "${targets[@]}" \
    --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(($(nproc) < 8 ? $(nproc) : 8))}" >&2
}
