#include "orchestrator/scheduler/traits/traits.h"
#include <boost/regex.hpp>
#include "common/os/processes.h"
#include "common/os/subprocess.h"

namespace trawl::scheduler {

const std::vector<const Traits*>& all_schedulers() {
  static const std::vector<const Traits*> all = {&local_traits(), &slurm_traits(), &pbs_traits()};
  return all;
}

namespace {

const Traits* first_scheduler_that(const std::function<bool(const Traits&)>& holds) {
  const auto found = std::ranges::find_if(all_schedulers(), [&](const Traits* one) { return holds(*one); });
  return found == all_schedulers().end() ? nullptr : *found;
}

}  // namespace

Strings scheduler_names() {
  Strings names;
  for (const Traits* traits : all_schedulers()) names.emplace_back(traits->name);
  return names;
}

const Traits& traits_of(std::string_view name) {
  const Traits* found = first_scheduler_that([&](const Traits& one) { return one.name == name; });
  return found != nullptr ? *found : local_traits();
}

const Traits* scheduler_of_directive(std::string_view line) {
  return first_scheduler_that(
      [&](const Traits& one) { return one.directive != nullptr && line.starts_with(one.directive); });
}

const Traits& scheduler_here() {
  const Traits* found =
      first_scheduler_that([](const Traits& one) { return one.answers != nullptr && one.answers(); });
  return found != nullptr ? *found : local_traits();
}

std::string name_of_this_cluster(const Traits& scheduler) {
  const std::string name = scheduler.cluster_name == nullptr ? "" : scheduler.cluster_name();
  return split(name.empty() ? host_name() : name, '.')[0];
}

std::optional<std::string> enclosing_job(const Traits& scheduler) {
  if (scheduler.id_in_cgroup == nullptr) return std::nullopt;
  if (auto id = environment_variable(scheduler.id_variable)) return id;
  const std::string cgroups = own_cgroups();
  boost::smatch found;
  return boost::regex_search(cgroups, found, boost::regex(scheduler.id_in_cgroup))
             ? std::optional(found.str(1))
             : std::nullopt;
}

}  // namespace trawl::scheduler
