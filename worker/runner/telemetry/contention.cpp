#include "worker/runner/telemetry/contention.h"

#include <unistd.h>
#include <algorithm>
#include <fstream>
#include <sstream>

#include "common/os/clock.h"
#include "common/os/processes.h"
#include "common/text/units.h"

namespace trawl::runner {

namespace {

// The runner's own work, and the kernel's rounding, would pass for a neighbour in a shorter trial.
constexpr double kShortestTrial = 2;

// On the CPUs that this job may use. Time that a hypervisor took counts too.
double busy_seconds() {
  const std::vector<int> allowed = allowed_cpus();
  std::ifstream stat("/proc/stat");
  double ticks = 0;
  for (std::string line; std::getline(stat, line) && line.starts_with("cpu");) {
    std::istringstream fields(line);
    std::string name;
    double user = 0, nice = 0, system = 0, idle = 0, waiting = 0, interrupts = 0, soft_interrupts = 0,
           stolen = 0;
    fields >> name >> user >> nice >> system >> idle >> waiting >> interrupts >> soft_interrupts >> stolen;
    if (is_one_of(static_cast<int>(to_number(name.substr(3)).value_or(-1)), allowed))
      ticks += user + system + stolen;
  }
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace

CpuContention::CpuContention() : began_(steady_time()), busy_before_(busy_seconds()) {}

void CpuContention::note(int cpus, Measurements& figures) const {
  const double seconds = steady_time() - began_;
  const auto own = figure_in(figures, "cpu_s");
  if (!own || seconds < kShortestTrial) return;
  const auto allowed = static_cast<double>(allowed_cpus().size());
  const double wanted = std::min<double>(cpus, allowed);
  const double others = (busy_seconds() - busy_before_ - *own) / seconds;
  // What others do on the CPUs that the trial did not ask for takes nothing from it.
  figures[kContentionMetric] = std::clamp((others - (allowed - wanted)) / wanted, 0.0, 1.0);
}

}  // namespace trawl::runner
