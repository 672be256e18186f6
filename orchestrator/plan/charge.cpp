#include "orchestrator/plan/charge.h"

#include "common/text/units.h"
#include "common/trial/ranking.h"
#include "orchestrator/spec/site/slices.h"

namespace trawl::plan {

std::optional<Charge> hourly_charge(const spec::Site& site, const store::JobPlanned& job) {
  const spec::Prices& prices = site.prices;
  if (job.gpu_count == 0 && prices.only_gpu_jobs) return std::nullopt;
  Charge charge;
  if (const auto listed = prices.gpus.find(job.gpu); listed != prices.gpus.end()) {
    charge.gpus = listed->second * job.gpu_count;
  } else if (prices.gpu || prices.unit == spec::kGpuHours) {
    charge.gpus = prices.gpu.value_or(1) * spec::share_of_card(job.gpu).value_or(1) * job.gpu_count;
  } else if (job.gpu_count > 0 && prices.node == 0) {
    return std::nullopt;
  }
  const Cost whole = cost_of({.resources = job.resources});
  charge.cpus = prices.cpu * whole.cpus;
  charge.mem = prices.mem_gb * static_cast<double>(whole.mem.value_or(0)) / kGibibyte;
  charge.total = prices.node * job.resources.nodes + (prices.takes_largest
                                                          ? std::max({charge.gpus, charge.cpus, charge.mem})
                                                          : charge.gpus + charge.cpus + charge.mem);
  return charge;
}

}  // namespace trawl::plan
