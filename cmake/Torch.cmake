# Defines the targets trawl_libtorch and trawl_nvjpeg from TRAWL_TORCH_PREFIX, and sets TRAWL_TORCH_OLD_ABI and
# TRAWL_TORCH_GPU_LIBRARY.
# Where they can be had, it defines trawl_gloo and trawl_nccl too.
#
# LibTorch's own CMake package is not used: for a CUDA build it demands nvcc, which compute nodes often lack,
# and it changes the flags of the whole project.

if(NOT TRAWL_TORCH_PREFIX)
  message(FATAL_ERROR "Set TRAWL_TORCH_PREFIX to a conda environment with libtorch, the folder of PyTorch's "
                      "`torch` package, or /usr for Debian's libtorch-dev.")
endif()

# Only the prefix is searched, and nothing is cached, so that two installations are never mixed.
find_file(torch_library libtorch.so PATHS "${TRAWL_TORCH_PREFIX}"
          PATH_SUFFIXES lib lib64 "lib/${CMAKE_LIBRARY_ARCHITECTURE}" NO_DEFAULT_PATH NO_CACHE)
if(NOT torch_library)
  message(FATAL_ERROR "There is no lib/libtorch.so under TRAWL_TORCH_PREFIX (${TRAWL_TORCH_PREFIX}).")
endif()
# conda's `torch` package only links to the environment's libraries, and leaves the headers beside those.
file(REAL_PATH "${torch_library}" torch_library)
get_filename_component(torch_lib_dir "${torch_library}" DIRECTORY)
find_path(torch_include_dir torch/csrc/api/include/torch/version.h
          PATHS "${TRAWL_TORCH_PREFIX}/include" "${torch_lib_dir}/../include" NO_DEFAULT_PATH NO_CACHE)
if(NOT torch_include_dir)
  message(FATAL_ERROR "${torch_library} has no C++ headers beside it; choose another TRAWL_TORCH_PREFIX.")
endif()
file(REAL_PATH "${torch_include_dir}" torch_include_dir)
message(STATUS "LibTorch: ${torch_library}")

add_library(trawl_libtorch INTERFACE)
target_include_directories(trawl_libtorch SYSTEM INTERFACE
                           "${torch_include_dir}" "${torch_include_dir}/torch/csrc/api/include")
# Nothing calls libtorch.so, but loading it is what loads the CUDA kernels.
target_link_libraries(trawl_libtorch INTERFACE -Wl,--push-state,--no-as-needed,-ltorch,--pop-state -ltorch_cpu -lc10)
# A CUDA build refers to the driver, which the building node may not have.
target_link_options(trawl_libtorch INTERFACE LINKER:--allow-shlib-undefined)
if(NOT torch_lib_dir IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  # RPATH, unlike RUNPATH, also serves LibTorch's own dependencies, such as conda's MKL and newer libstdc++.
  target_link_options(trawl_libtorch INTERFACE "-L${torch_lib_dir}" "LINKER:--disable-new-dtags,-rpath,${torch_lib_dir}")
endif()

# pip's PyTorch loads these before its first kernel. Without them in reach, nvrtc cannot find its own parts.
file(GLOB pip_cuda_folders "${torch_lib_dir}/../../nvidia/*/lib")
list(TRANSFORM pip_cuda_folders PREPEND "LINKER:-rpath,")
target_link_options(trawl_libtorch INTERFACE ${pip_cuda_folders})

file(GLOB TRAWL_TORCH_GPU_LIBRARY "${torch_lib_dir}/libc10_cuda.so" "${torch_lib_dir}/libc10_hip.so")

# The headers of a build with glog, such as Debian's, call it inline.
file(STRINGS "${torch_include_dir}/c10/macros/cmake_macros.h" torch_uses_glog REGEX "^#define C10_USE_GLOG")
if(torch_uses_glog)
  target_link_libraries(trawl_libtorch INTERFACE -lglog)
endif()

# pip's PyTorch used the pre-C++11 std::string up to 2.6.
file(STRINGS "${torch_lib_dir}/libc10.so" torch_new_abi_symbol REGEX "^_ZN3c10.*__cxx11" LIMIT_COUNT 1)
if(torch_new_abi_symbol)
  set(TRAWL_TORCH_OLD_ABI OFF)
else()
  set(TRAWL_TORCH_OLD_ABI ON)
endif()

# In a wheel, patchelf has moved the names to the end of the file.
file(STRINGS "${torch_lib_dir}/libtorch_cpu.so" torch_gloo_symbol REGEX "^_ZN4c10d16ProcessGroupGlooC1"
     LIMIT_COUNT 1)
set(torch_gloo_header "${torch_include_dir}/torch/csrc/distributed/c10d/ProcessGroupGloo.hpp")
if(TRAWL_GLOO AND torch_gloo_symbol AND EXISTS "${torch_gloo_header}")
  # worker/train/ranks/gloo_names.h says why.
  file(STRINGS "${torch_gloo_header}" gloo_headers REGEX "^#include <gloo/")
  list(TRANSFORM gloo_headers REPLACE "^#include <(.*)>.*" "\\1")
  foreach(header IN LISTS gloo_headers)
    file(CONFIGURE OUTPUT "gloo_names/${header}" CONTENT "#include \"worker/train/ranks/gloo_names.h\"\n")
  endforeach()
  add_library(trawl_gloo INTERFACE)
  target_include_directories(trawl_gloo INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/gloo_names")
  target_compile_definitions(trawl_gloo INTERFACE TRAWL_HAVE_GLOO USE_C10D_GLOO)
else()
  message(STATUS "TRAWL_GLOO is off or this LibTorch lacks torch.distributed, so the backends gloo and nccl will be refused")
endif()

# CUDA's headers are optional; worker/base/torch_compat.h says what they add.
add_library(trawl_nvjpeg INTERFACE)
if(NOT EXISTS "${torch_lib_dir}/libc10_cuda.so")
  return()
endif()
# Some packages of the runtime's headers leave out crt/, which they include.
find_path(cuda_include_dir crt/host_defines.h NO_CACHE
          HINTS "${torch_lib_dir}/../targets/${CMAKE_SYSTEM_PROCESSOR}-linux" ENV CUDA_HOME ENV CUDA_PATH
                /usr/local/cuda "${TRAWL_TORCH_PREFIX}/../nvidia/cu13" "${TRAWL_TORCH_PREFIX}/../nvidia/cuda_runtime"
          PATH_SUFFIXES include)
if(cuda_include_dir)
  # Which of the toolkit's headers this one needs changes from release to release.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 -x c++ -E "-I${torch_include_dir}" "-I${cuda_include_dir}"
                          "${torch_include_dir}/ATen/cuda/CUDAGraph.h"
                  RESULT_VARIABLE cuda_headers_fail OUTPUT_QUIET ERROR_QUIET)
endif()
if(NOT cuda_include_dir OR cuda_headers_fail)
  message(STATUS "No complete CUDA headers (set CUDA_HOME), so cuda_graphs, nvjpeg and nccl will be refused")
  return()
endif()
target_include_directories(trawl_libtorch SYSTEM INTERFACE "${cuda_include_dir}")
target_compile_definitions(trawl_libtorch INTERFACE TRAWL_HAVE_CUDA_HEADERS)
target_link_libraries(trawl_libtorch INTERFACE -ltorch_cuda -lc10_cuda)

# Only the header is needed: the library is the one that LibTorch loads. Ranks meet through c10d, as Gloo's do.
find_path(nccl_include_dir nccl.h NO_CACHE
          HINTS ENV NCCL_HOME "${torch_include_dir}" "${TRAWL_TORCH_PREFIX}/../nvidia/nccl" "${cuda_include_dir}"
          PATH_SUFFIXES include)
if(nccl_include_dir AND TARGET trawl_gloo)
  add_library(trawl_nccl INTERFACE)
  target_include_directories(trawl_nccl SYSTEM INTERFACE "${nccl_include_dir}")
  target_compile_definitions(trawl_nccl INTERFACE TRAWL_HAVE_NCCL)
elseif(NOT nccl_include_dir)
  message(STATUS "No nccl.h (set NCCL_HOME), so a trial cannot train on several GPUs")
endif()

# Opened by its path at run time. Linking it would put the toolkit's other libraries before LibTorch's own.
find_library(nvjpeg_library nvjpeg HINTS "${cuda_include_dir}/.." PATH_SUFFIXES lib lib64 NO_CACHE)
if(nvjpeg_library AND EXISTS "${cuda_include_dir}/nvjpeg.h")
  file(REAL_PATH "${nvjpeg_library}" nvjpeg_library)
  target_include_directories(trawl_nvjpeg SYSTEM INTERFACE "${cuda_include_dir}")
  target_compile_definitions(trawl_nvjpeg INTERFACE TRAWL_NVJPEG_LIBRARY="${nvjpeg_library}")
else()
  message(STATUS "No nvJPEG beside ${cuda_include_dir}, so nvjpeg will be refused")
endif()
