#include <fmt/format.h>

#include <cstdio>

#include "worker/runner/job/attempt.h"
#include "worker/runner/protection/protect.h"
#include "worker/runner/ranks/agent.h"
#include "worker/runner/ranks/launchers.h"
#include "worker/runner/telemetry/gpus.h"

namespace {

constexpr const char* kUsage =
    "Usage: trawl-runner JOB_FOLDER [SECONDS_ELAPSED]\n"
    "Runs the trials of one job. The job scripts that trawl writes start it; there is no need to by hand.\n";

int run(const trawl::Strings& arguments) {
  if (arguments == trawl::Strings{"--version"}) {
    fmt::print("trawl-runner {}\n", TRAWL_VERSION);
    return 0;
  }
  if (arguments.size() == 2 && arguments[0] == trawl::runner::kListDevicesOption) {
    trawl::runner::print_visible_devices(arguments[1]);
    return 0;
  }
  if (arguments == trawl::Strings{trawl::runner::kAgentOption}) return trawl::runner::run_agent();
  if (arguments.size() > 1 && arguments[0] == trawl::runner::kTorchrunOption)
    trawl::runner::become_torchrun({arguments.begin() + 1, arguments.end()});
  if (arguments.size() > 1 && arguments[0].starts_with(trawl::protection::kProtectOption)) {
    trawl::protection::run_protected(arguments[0].substr(trawl::protection::kProtectOption.size()),
                                     {arguments.begin() + 1, arguments.end()});
  }
  const bool wants_help = arguments == trawl::Strings{"--help"};
  const auto elapsed = arguments.size() == 2 ? trawl::to_number(arguments[1]) : 0.0;
  if (arguments.empty() || arguments.size() > 2 || arguments[0].starts_with('-') || !elapsed) {
    std::fputs(kUsage, wants_help ? stdout : stderr);
    return wants_help ? 0 : 2;
  }
  trawl::runner::run_attempt(trawl::JobFolder(trawl::fs::canonical(arguments[0])), *elapsed);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "trawl-runner: %s\n", error.what());
    return 1;
  }
}
