#include "orchestrator/spec/script/script_cluster.h"

#include <fmt/format.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <climits>

#include "common/error.h"
#include "common/protocol.h"
#include "common/text/secrets.h"
#include "common/text/units.h"
#include "orchestrator/spec/script/script_file.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/spec/yaml/pasted_text.h"
#include "orchestrator/spec/yaml/text_file.h"

namespace trawl::spec {
namespace {

bool has_gpu_type(const Partition& rule, const std::string& gpu) {
  return rule.gpus.empty() || is_one_of(gpu, rule.gpus);
}

class ScriptTaker {
 public:
  ScriptTaker(const ScriptCall& call, Cluster& cluster, Diagnostics& diagnostics)
      : cluster_(cluster), site_(cluster.site), diagnostics_(diagnostics), name_(call.file.text()) {
    const std::string text = read_script_text(call.file.path());
    JobScript& script = cluster_.script.emplace();
    script.path = call.file.path();
    script.options = call.options;
    script.digest = digest_of(text);
    if (!encoding_error(text) && find_secrets(split(text, '\n')).empty()) script.text = text;
    choose_scheduler(call, text);
    if (traits_ == nullptr) return;
    script.scheduler = traits_->name;
    read_request({name_, text, call.options});
    script.time = request_.time;
  }

  // Returns the folder that the script asks to start in.
  std::string take(const fs::path& folder) {
    // The script loads its own software.
    if (std::exchange(site_.setup_is_shipped, false)) site_.setup.clear();
    if (traits_ == nullptr) return "";
    export_variables(folder);
    if (site_.is_local()) {
      fit_to_this_machine();
    } else {
      take_accounting();
    }
    cluster_.starting_gpu = starting_gpu();
    take_resources();
    if (!site_.is_local()) take_placement();
    if (!cluster_.starting_gpu.empty()) leave_out_unsuited_types();
    for (auto& note : request_.left_out) note.directive = hide_secrets(note.directive);
    cluster_.script->left_out = request_.left_out;
    return request_.folder;
  }

 private:
  Origin at(int line = 0) const { return {name_, "", line, 1}; }

  void choose_scheduler(const ScriptCall& call, const std::string& text) {
    const auto written_for = schedulers_of_script(text);
    const scheduler::Traits* own = site_.is_local() ? nullptr : &site_.traits();
    traits_ = call.scheduler != nullptr                            ? call.scheduler
              : written_for.empty() || is_one_of(own, written_for) ? own
                                                                   : written_for[0];
    if (own != nullptr && traits_ != own) {
      throw BadInput(at().locate(fmt::format("the script is for {}, but {} runs {}; choose another --cluster",
                                             traits_->title, site_.name, own->title)));
    }
  }

  void read_request(const scheduler::SubmittedScript& script) {
    std::optional<std::string> pasted;
    int number = 0;
    for (const auto& line : split(script.text, '\n')) {
      ++number;
      // An invisible character in front would hide a directive.
      if (!contains(line, traits_->directive) || contains(line, std::string("#") + traits_->directive))
        continue;
      const auto found = find_look_alike(line.substr(0, line.find(" #", line.find(traits_->directive))));
      if (!found) continue;
      diagnostics_.warn(at(number), found->cause);
      if (!pasted) pasted = at(number).locate(found->cause);
    }
    warn_of_look_alikes(script.text, at(1), true, diagnostics_);
    try {
      request_ = traits_->script->read(script);
    } catch (const BadInput& error) {
      throw BadInput(hide_secrets(error.what()) + (pasted ? "\n" + *pasted : ""));
    }
    for (const auto& note : request_.warnings)
      diagnostics_.warn(at(note.line), hide_secrets(note.directive) + ": " + note.reason);
  }

  void export_variables(const fs::path& folder) {
    if (const auto secrets = find_secrets({request_.variables, request_.directives}); !secrets.empty()) {
      throw BadInput(
          at().locate("a directive holds a secret, which a sweep may not store; export it in the script's "
                      "commands instead"));
    }
    // The set-up lines run in the workload's folder, also on a cluster behind SSH.
    site_.setup.push_back(fmt::format("export {}={}", traits_->script->submit_folder_variable,
                                      request_.folder.empty() ? "\"$PWD\"" : shell_quote(folder.string())));
    for (const auto& [name, value] : request_.variables)
      site_.setup.push_back(fmt::format("export {}={}", name, shell_quote(value)));
  }

  void fit_to_this_machine() {
    if (request_.nodes * request_.tasks_per_node > 1)
      diagnostics_.warn(at(), "with no scheduler, the script runs as one task on this machine");
    if (request_.cpus) {
      request_.cpus = static_cast<int>(std::min(std::int64_t{*request_.cpus} * request_.tasks_per_node,
                                                site_.settings.value(kCpus, std::int64_t{1})));
    }
    request_.nodes = request_.tasks_per_node = 1;
    if (std::ranges::all_of(site_.gpus, [&](const GpuType& type) {
          return too_many_gpus(site_, type.name, {.gpus_per_node = request_.gpus_per_node}).has_value();
        }))
      request_.gpus_per_node = std::min(request_.gpus_per_node, 1);
  }

  void take_accounting() {
    for (const auto& value : {request_.account, request_.partition, request_.qos, request_.filesystems}) {
      if (const auto reason = directive_error(site_.scheduler, value)) throw BadInput(at().locate(*reason));
    }
    const bool is_for_cpus = request_.gpus_per_node == 0 && !site_.cpu_account.empty();
    if (!request_.account.empty()) (is_for_cpus ? site_.cpu_account : site_.account) = request_.account;
    if (!request_.cluster.empty()) site_.slurm_cluster = request_.cluster;
    if (!request_.filesystems.empty()) site_.filesystems = request_.filesystems;
    // A partition may have a QOS of its own, which then goes with it.
    if (!request_.qos.empty() && request_.partition.empty()) site_.qos = request_.qos;
    if (!request_.gpu_request.empty()) site_.gpu_request = request_.gpu_request;
    std::ranges::copy(request_.directives, std::back_inserter(site_.directives));
    if (selects_gpus(site_, request_.partition)) request_.gpus_per_node = std::exchange(request_.nodes, 1);
    // Its nodes come with their GPUs.
    if (is_one_of("gpus", site_.omit) && request_.gpus_per_node == 0 && !site_.gpus.empty())
      request_.gpus_per_node = site_.gpus[0].count;
  }

  bool is_in_asked_partition(const std::string& gpu) const {
    return std::ranges::any_of(site_.partitions, [&](const Partition& rule) {
      return is_one_of(rule.name, split(request_.partition, ',')) && has_gpu_type(rule, gpu);
    });
  }

  bool is_chosen_by_feature(const GpuType& type) const {
    Strings features;
    boost::split(features, lower_case(request_.constraint), boost::is_any_of("&,"));
    for (const auto& part : request_.select) features.push_back(lower_case(part.substr(part.find('=') + 1)));
    return is_one_of(type.name, features) || is_one_of(type.select, request_.select) ||
           (!type.constraint.empty() && type.constraint == request_.constraint);
  }

  std::string starting_gpu() const {
    if (request_.gpus_per_node == 0)
      return request_.has_directives || !site_.is_local() ? protocol::kNoGpu : "";
    std::vector<GpuType> types = site_.gpus;
    const std::string asked = lower_case(request_.gpu_type);
    std::erase_if(types, [&](const GpuType& type) {
      return !asked.empty() && asked != type.name && asked != lower_case(type.gres);
    });
    if (types.empty() && !site_.is_local()) {
      diagnostics_.warn(
          at(), site_.gpus.empty()
                    ? fmt::format("the script asks for a GPU, but the site {} lists none", site_.name)
                    : fmt::format("{} has no GPU type '{}' ({}), so the sweep starts on another", site_.name,
                                  asked, suggest(asked, site_.gpu_names())));
    }
    const auto narrow = [&](const std::function<bool(const GpuType&)>& suits) {
      if (std::ranges::any_of(types, suits)) std::erase_if(types, std::not_fn(suits));
    };
    narrow([&](const GpuType& type) { return !asked.empty() && asked == lower_case(type.gres); });
    narrow([&](const GpuType& type) { return is_chosen_by_feature(type); });
    narrow(
        [&](const GpuType& type) { return !type.partition.empty() && type.partition == request_.partition; });
    narrow([&](const GpuType& type) { return is_in_asked_partition(type.name); });
    return types.size() == 1 ? types[0].name : "";
  }

  void take_resources() {
    const GpuType* type = site_.find_gpu(cluster_.starting_gpu);
    const int tasks = request_.tasks_per_node, gpus = std::max(1, request_.gpus_per_node);
    Settings asked = Settings::object();
    if (request_.whole_node || site_.whole_node || is_one_of("cpus", site_.omit)) {
      if (type != nullptr && type->cpus)
        asked[kCpus] = std::max<std::int64_t>(1, std::int64_t{*type->cpus} * gpus / tasks);
    } else if (request_.has_directives && !site_.is_local()) {
      asked[kCpus] = 1;
    }
    if (request_.cpus && !is_one_of("cpus", site_.omit)) asked[kCpus] = *request_.cpus;
    if (request_.mem_per_node && !is_one_of("mem", site_.omit))
      asked[kMem] = std::max(kMebibyte, *request_.mem_per_node / tasks);
    // A site's defaults are lowered to each type's share, which must not happen where the user begins.
    const bool is_over_share =
        type != nullptr && (asked.value(kCpus, 0) > type->cpus.value_or(INT_MAX) ||
                            asked.value(kMem, std::int64_t{0}) > type->mem.value_or(INT64_MAX));
    if (asked.contains(kCpus)) site_.divides_cpus = false;
    site_.settings.update(asked);
    if (!is_over_share) asked.clear();
    if (request_.nodes > 1) asked[kNodes] = request_.nodes;
    if (gpus > 1) asked[kGpusPerNode] = gpus;
    if (gpus > 1 || tasks > 1) asked[kRanksPerNode] = tasks;
    for (const auto& [name, value] : asked.items()) cluster_.settings.emplace(name, value);
  }

  std::optional<std::string> why_no_job(const std::string& gpu) const {
    try {
      allocate(site_, gpu, resources_in(starting_settings(cluster_, gpu), gpu), 0);
      return std::nullopt;
    } catch (const BadInput& error) {
      return error.what();
    }
  }

  // Returns why the site's rules forbid it.
  std::optional<std::string> pin_partition(const std::string& gpu) {
    Placement& placement = site_.placements[gpu];
    placement.partition = request_.partition;
    placement.qos = request_.qos;
    auto reason = why_no_job(gpu);
    if (reason) placement = {};
    return reason;
  }

  // The user never asked for them, so they must not stand in the way of the sweep.
  void leave_out_unsuited_types() {
    for (GpuType& type : site_.gpus) {
      if (type.restricted || type.name == cluster_.starting_gpu) continue;
      const auto reason = why_no_job(type.name);
      type.restricted = reason.has_value();
      if (reason) diagnostics_.warn(at(), fmt::format("{} is left out: {}", type.name, *reason));
    }
  }

  void take_partition() {
    const std::string& own = cluster_.starting_gpu;
    Strings others = site_.gpu_names();
    others.emplace_back(protocol::kNoGpu);
    for (const auto& gpu : others) {
      const GpuType* type = site_.find_gpu(gpu);
      if (gpu != own && is_in_asked_partition(gpu) && (type == nullptr || type->partition.empty()))
        pin_partition(gpu);
    }
    if (own.empty()) {
      const auto is_pinned = [](const auto& entry) { return !entry.second.partition.empty(); };
      if (std::ranges::none_of(site_.placements, is_pinned) && request_.partition != site_.partition)
        request_.left_out.push_back(
            {0, request_.partition, "the site file does not say which GPUs this partition has"});
    } else if (const auto reason = pin_partition(allocated_gpu(site_, own))) {
      diagnostics_.warn(at(), fmt::format("the partition {} is left out: {}", request_.partition, *reason));
    }
  }

  void take_placement() {
    if (!request_.partition.empty()) take_partition();
    for (const GpuType& type : site_.gpus) {
      if (!request_.gpu_directives.empty()) site_.placements[type.name].directives = request_.gpu_directives;
    }
    const GpuType* type = site_.find_gpu(cluster_.starting_gpu);
    std::erase_if(request_.select, [&](const std::string& part) {
      return is_one_of(part, split(site_.select + ":" + (type != nullptr ? type->select : ""), ':'));
    });
    Strings chosen = request_.node_directives;
    if (cluster_.starting_gpu.empty()) {
      chosen.insert(chosen.end(), {request_.constraint, join(request_.select, ":")});
      std::erase(chosen, "");
      for (const auto& choice : chosen)
        request_.left_out.push_back(
            {0, choice, "it chooses nodes, and trawl cannot tell which GPU type they have"});
    } else if (!chosen.empty() || !request_.constraint.empty() || !request_.select.empty()) {
      Placement& placement = site_.placements[allocated_gpu(site_, cluster_.starting_gpu)];
      placement.constraint = request_.constraint;
      placement.select = join(request_.select, ":");
      std::ranges::copy(chosen, std::back_inserter(placement.directives));
    }
  }

  Cluster& cluster_;
  Site& site_;
  Diagnostics& diagnostics_;
  std::string name_;
  // Null for a script with no directives on a machine with no scheduler.
  const scheduler::Traits* traits_ = nullptr;
  scheduler::JobRequest request_;
};

}  // namespace

void take_job_script(Node& workload, const fs::path& folder, Cluster& cluster, Diagnostics& diagnostics) {
  const Node words = *workload.find("script");
  const std::string start = ScriptTaker(read_script_call(words), cluster, diagnostics).take(folder);
  if (!start.empty() && workload.find("cwd") == nullptr)
    workload.entry(scalar_node("cwd", words.origin)) = scalar_node(start, words.origin);
}

}  // namespace trawl::spec
