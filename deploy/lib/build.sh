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

# Prints the path of a Python that can build and install the wheel.
ensure_packaging() {
  ensure_conda_packages packaging 'python=3.12' pip wheel scikit-build-core uv && echo "${environments:?}/packaging/bin/python"
}

# make_packages PYTHON BUILD FOLDER: the archive, the .deb and the wheel, all of the same portable programs.
make_packages() {
  local unpacked glibc
  [[ -f $2/CPackConfig.cmake ]] || die "packages need the portable programs, which only Debian's libraries make"
  cpack --config "$2/CPackConfig.cmake" -B "$3" >&2
  unpacked=$(echo "$3"/_CPack_Packages/*/TGZ/*/)
  glibc=$(sed -n 's/.*libc6 (>= \([0-9.]*\)).*/\1/p' "$2/CPackConfig.cmake")
  "$1" -m pip wheel --quiet --no-build-isolation --no-deps --no-index --wheel-dir "$3" \
    --config-settings "cmake.define.TRAWL_UNPACKED_ARCHIVE=$unpacked" "$root"
  "$1" -m wheel tags --remove --platform-tag "manylinux_${glibc/./_}_$(uname -m)" "$3"/*-linux_*.whl >/dev/null
  rm -r "$3/_CPack_Packages"
  (cd "$3" && for wheel in *.whl; do sha256sum "$wheel" >"$wheel.sha256"; done)
}
