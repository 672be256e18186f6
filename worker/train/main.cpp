#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "common/builtin/workload.h"
#include "common/protocol.h"
#include "worker/data/packing/pack_command.h"
#include "worker/train/device.h"
#include "worker/train/events.h"
#include "worker/train/failure.h"
#include "worker/train/trial.h"

namespace trawl::worker {
namespace {

constexpr const char* kUsage = R"(Usage: trawl-worker run WORKLOAD
       trawl-worker pack ...   (see pack --help)
       trawl-worker --help | --version

trawl's built-in LibTorch workload. trawl-runner starts it once for each trial.
WORKLOAD is JSON, such as
  {"model": "resnet18", "dataset": {"kind": "image_folder", "path": "/data/train"}}

The rest comes from the environment, and is optional:
  TRAWL_PARAMS     a JSON file of parameters, such as {"batch_size": 128}
  TRAWL_MODE       noop (load only), synthetic (train only), train (the default), infer or allreduce
  TRAWL_GPU        cpu (the default); any other name requires a CUDA device
  TRAWL_CPUS       the most threads to compute with, unless OMP_NUM_THREADS is set
  TRAWL_EVENTS     the file to append events to; by default, standard output
  TRAWL_STOP       a file that, once it exists, holds the number of steps to stop at
  TRAWL_PROFILE    steps to profile, and then exit: {"wait": 5, "warmup": 2, "active": 5}
  TRAWL_TRIAL_DIR  where the profile's trace.json goes; by default, this folder
  WORLD_SIZE, RANK, LOCAL_RANK, MASTER_ADDR, MASTER_PORT
                   for several ranks, as torchrun sets them

See docs/reference/worker.md for the models, data sets and parameters.
)";

FailureReport print_failure(const std::exception& error) {
  FailureReport failure = describe_failure(error);
  std::cerr << "trawl-worker: " << failure.message << '\n';
  return failure;
}

int run(const std::string& workload) {
  std::string events = environment_value(protocol::kEventsVariable);
  if (!events.empty()) events += read_placement().suffix();
  RunnerLink runner(events, environment_value(protocol::kStopVariable));
  try {
    run_trial(read_settings(workload), runner);
  } catch (const std::exception& error) {
    runner.send(error_event(print_failure(error)));
    runner.flush();
    // The threads that talk to other ranks still run, and would trip over an orderly exit.
    std::_Exit(1);
  }
  runner.flush();
  return 0;
}

int dispatch(const std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments[0] == "pack")
    return data::pack_command({arguments.begin() + 1, arguments.end()});
  if (!arguments.empty() && (arguments.back() == "--help" || arguments.back() == "-h")) {
    std::cout << kUsage;
    return 0;
  }
  if (arguments.size() == 1 && arguments[0] == "--version") {
    std::cout << "trawl-worker " << TRAWL_WORKER_VERSION << " (LibTorch " << libtorch_version() << ")"
              << (TRAWL_WORKER_USES_GPUS != 0 ? "" : builtin::kWithoutGpus) << '\n';
    return 0;
  }
  if (arguments.size() == 2 && arguments[0] == "run") return run(arguments[1]);
  std::cerr << kUsage;
  return 2;
}

}  // namespace
}  // namespace trawl::worker

int main(int argc, char** argv) {
  try {
    return trawl::worker::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    trawl::worker::print_failure(error);
    return 1;
  }
}
