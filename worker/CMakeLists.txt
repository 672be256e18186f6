# trawl-worker. It also builds alone and offline, beside a cluster's own PyTorch:
#   cmake -S worker -B build-worker -DTRAWL_TORCH_PREFIX=... && cmake --build build-worker
cmake_minimum_required(VERSION 3.21)
project(trawl_worker VERSION 0.2.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests and benchmarks" OFF)
option(TRAWL_PROBES_ONLY "Of the tests, build only what needs no GoogleTest" OFF)
# From the environment too, so that a site's set-up lines can choose.
string(COMPARE NOTEQUAL "$ENV{TRAWL_GLOO}" OFF gloo_is_wanted)
option(TRAWL_GLOO "Add the backends gloo and nccl, which need c10d's headers to compile" ${gloo_is_wanted})
option(TRAWL_MPI "Add the backend mpi, which links the worker to this machine's MPI" "$ENV{TRAWL_MPI}")
set(TRAWL_TORCH_PREFIX "" CACHE PATH "The folder that holds LibTorch")

include(../cmake/Conventions.cmake)
include(../cmake/Torch.cmake)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(Threads REQUIRED)

if(TRAWL_TORCH_OLD_ABI)
  add_compile_definitions(_GLIBCXX_USE_CXX11_ABI=0)
endif()

add_subdirectory(data)

# Every file that includes LibTorch. Its headers take far longer to compile than these files do.
add_library(trawl_worker_torch OBJECT
  models/mlp.cpp
  models/model.cpp
  models/resnet.cpp
  models/sequence_models.cpp
  models/torchscript.cpp
  models/transformer.cpp
  models/vision_transformer.cpp
  train/batch_feeder.cpp
  train/device.cpp
  train/encoded_images.cpp
  train/failure.cpp
  train/flop_counter.cpp
  train/kineto.cpp
  train/loss.cpp
  train/loss_scaler.cpp
  train/optimizer.cpp
  train/ranks/allreduce_load.cpp
  train/ranks/communicator.cpp
  train/ranks/gradient_buckets.cpp
  train/ranks/host_communicator.cpp
  train/trainer.cpp)
if(TARGET trawl_gloo)
  target_sources(trawl_worker_torch PRIVATE train/ranks/gloo.cpp train/ranks/rendezvous.cpp)
  target_link_libraries(trawl_worker_torch PRIVATE trawl_gloo)
endif()
if(TARGET trawl_nccl)
  target_sources(trawl_worker_torch PRIVATE train/ranks/nccl.cpp)
  target_link_libraries(trawl_worker_torch PRIVATE trawl_nccl)
endif()
if(TRAWL_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  target_sources(trawl_worker_torch PRIVATE train/ranks/mpi.cpp)
  target_compile_definitions(trawl_worker_torch PRIVATE TRAWL_HAVE_MPI)
  target_link_libraries(trawl_worker_torch PRIVATE MPI::MPI_CXX)
endif()
trawl_compile_by_folder(trawl_worker_torch AS_ONE_UNIT)
target_link_libraries(trawl_worker_torch PRIVATE trawl_libtorch)

add_library(trawl_worker_train STATIC
  models/architecture.cpp
  train/cuda_driver.cpp
  train/events.cpp
  train/host_memory.cpp
  train/latencies.cpp
  train/nvjpeg.cpp
  train/operator_table.cpp
  train/optimisations.cpp
  train/peak_flops.cpp
  train/pipeline.cpp
  train/profiler.cpp
  train/ranks/stop_vote.cpp
  train/runner_link.cpp
  train/settings.cpp
  train/step_timer.cpp
  train/trace_file.cpp
  train/trial.cpp
  train/trial_report.cpp)
trawl_compile_by_folder(trawl_worker_train AS_ONE_UNIT)
target_link_libraries(trawl_worker_train
  PUBLIC trawl_worker_data
  PRIVATE trawl_worker_torch trawl_nvjpeg nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# These only launch LibTorch's kernels and report, and -O3 would buy nothing for its compile time.
foreach(target trawl_worker_torch trawl_worker_train)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

add_executable(trawl-worker train/main.cpp)
target_compile_definitions(trawl-worker PRIVATE TRAWL_WORKER_VERSION="${PROJECT_VERSION}"
                           TRAWL_WORKER_USES_GPUS=$<BOOL:${TRAWL_TORCH_GPU_LIBRARY}>)
target_link_libraries(trawl-worker PRIVATE trawl_worker_train)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(../tests/benchmarks tests/benchmarks)
  add_subdirectory(../tests/worker tests/worker)
endif()
