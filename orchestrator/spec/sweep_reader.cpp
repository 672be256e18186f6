#include "orchestrator/spec/sweep_reader.h"

#include <fmt/format.h>

#include "common/processes.h"
#include "orchestrator/spec/builtin.h"
#include "orchestrator/spec/overrides.h"
#include "orchestrator/spec/site_reader.h"
#include "orchestrator/spec/standard_protocol.h"
#include "orchestrator/spec/sweep_checks.h"
#include "orchestrator/spec/workload_reader.h"

namespace trawl::spec {
namespace {

// A letter stands for the cluster in the ids of its trials and jobs.
constexpr std::size_t kMostClusters = 26;

Work read_work(const Node& node, Problems& problems) {
  Work work;
  const auto amount = [](const Node& value) {
    if (value.number() <= 0) value.fail("the amount of work must be above 0");
    return value.number();
  };
  Fields fields(node, "'work'", problems);
  fields.read("samples", [&](const Node& value) { work.samples = amount(value); });
  fields.read("epochs", [&](const Node& value) { work.epochs = amount(value); });
  fields.finish();
  if (work.samples && work.epochs) node.fail("'work' has either samples or epochs");
  return work;
}

class SweepReader {
 public:
  explicit SweepReader(const SweepRequest& request)
      : request_(request), document_(load_document(request.file)) {
    if (!document_.is_map())
      document_.fail("a sweep is a mapping, with 'workload' at the least; 'trawl init' writes one");
    // Until the standard protocol is written out, there are no stages for an override to change.
    for (const auto& assignment : request.overrides) {
      if (assignment.starts_with("stages.")) {
        stage_overrides_.push_back(assignment);
      } else {
        apply_override(document_, assignment);
      }
    }
  }

  LoadedSweep read() {
    Sweep& sweep = loaded_.sweep;
    sweep.file = fs::absolute(request_.file).lexically_normal();
    sweep.name = request_.file.stem();
    Fields fields(document_, "the sweep", problems_);
    fields.read("name", [&](const Node& value) { sweep.name = value.text(); });
    fields.require("workload", [&](const Node& value) { workload_ = value; });
    const SettingsReader settings(problems_, is_builtin(workload_));
    settings.read_fixed(fields, layer_);
    read_stage_defaults(fields, stage_defaults_, problems_);
    fields.read("work", [&](const Node& value) { sweep.work = read_work(value, problems_); });
    std::vector<Node> clusters;
    fields.read("clusters", [&](const Node& value) { clusters = value.list(); });
    Node stages;
    fields.read("stages", [&](const Node& value) { stages = value; });
    fields.refuse("max_gpu_hours", "a budget");
    fields.refuse("max_jobs", "spreading a stage over jobs");
    fields.finish();

    problems_.attempt([&] { read_clusters(clusters); });
    problems_.attempt([&] { read_stages(stages, settings); });
    // What could not be read would only cause false alarms in the checks.
    problems_.throw_errors();
    const Node* command = workload_.find("command");
    check_sweep(sweep.clusters, stages_, (command != nullptr ? *command : workload_).origin, problems_);
    problems_.throw_errors();

    for (StageSource& source : stages_) sweep.stages.push_back(std::move(source.stage));
    loaded_.warnings = problems_.warnings();
    return std::move(loaded_);
  }

 private:
  static bool is_builtin(const Node& workload) {
    return workload.find("model") != nullptr &&
           (workload.find("command") == nullptr || workload.find("command")->is_null());
  }

  void read_clusters(std::vector<Node> entries) {
    if (!request_.clusters.empty()) entries = chosen_clusters(entries);
    if (entries.empty()) entries = {default_site(document_.origin)};
    if (entries.size() > kMostClusters)
      entries.back().fail(fmt::format("a sweep has at most {} clusters", kMostClusters));
    Strings names;
    for (const Node& entry : entries) {
      problems_.attempt([&] {
        const std::string& name = loaded_.sweep.clusters.emplace_back(read_cluster(entry)).site.name;
        if (is_one_of(name, names))
          entry.fail(fmt::format("two clusters are named '{}'; give one site another 'name'", name));
        names.push_back(name);
      });
    }
  }

  // A cluster that is named on the command line keeps what the sweep says about it.
  std::vector<Node> chosen_clusters(const std::vector<Node>& entries) const {
    std::vector<Node> chosen;
    for (const auto& name : request_.clusters) {
      const auto described = std::ranges::find_if(entries, [&](const Node& entry) {
        return entry.find("site") != nullptr && entry.find("site")->scalar == name;
      });
      chosen.push_back(described != entries.end() ? *described
                                                  : scalar_node(name, {"--cluster", fs::current_path()}));
    }
    return chosen;
  }

  Cluster read_cluster(const Node& entry) {
    Cluster cluster;
    Node workload = workload_;
    Layer own;
    if (entry.is_map()) {
      Fields fields(entry, "a cluster", problems_);
      fields.require("site", [&](const Node& value) { cluster.site = read_site(value, problems_); });
      fields.read("workload", [&](const Node& value) { workload.overlay(value); });
      const SettingsReader settings(problems_, is_builtin(workload));
      settings.read_fixed(fields, own);
      settings.refuse_axes(own, "a cluster");
      fields.refuse("workdir", "clusters behind SSH");
      fields.finish();
    } else {
      problems_.attempt([&] { cluster.site = read_site(entry, problems_); });
    }

    if (is_builtin(workload)) cluster.settings = builtin_defaults();
    cluster.settings.update(cluster.site.settings);
    cluster.settings.update(layer_.fixed);
    // A baseline that runs before the list is swept takes its first value.
    for (const Axis& axis : layer_.axes) {
      if (!axis.rows.empty()) cluster.settings[axis.names[0]] = axis.rows[0][0];
    }
    cluster.settings.update(own.fixed);

    std::vector<Absence> absences;
    if (!workload.is_null())
      cluster.workload = read_workload(workload, fs::canonical(document_.origin.folder), problems_, absences);
    report_absences(cluster, absences);
    return cluster;
  }

  void report_absences(const Cluster& cluster, const std::vector<Absence>& absences) {
    // Set-up lines can load modules and unpack data.
    const bool may_appear = !cluster.site.setup.empty() || cluster.settings.contains(kEnvPrefix + "PATH");
    const bool certain =
        !cluster.site.name.empty() && !may_appear && (request_.submitting || cluster.site.is_local());
    for (const auto& [origin, message] : absences)
      (problems_.*(certain ? &Problems::error : &Problems::warn))(origin, message);
  }

  void read_stages(Node list, const SettingsReader& settings) {
    if (list.is_null()) {
      add_starting_values(loaded_.sweep.clusters);
      if (loaded_.sweep.clusters.empty()) return;
      loaded_.standard_stages = standard_protocol(loaded_.sweep.clusters);
      list = *parse_document(*loaded_.standard_stages, {document_.origin.source + " (standard protocol)"})
                  .find("stages");
    }
    if (!list.is_list() || list.items.empty())
      list.fail("'stages' is a list of one or more stages; leave it out for the standard protocol");
    Node holder;
    holder.entry(scalar_node("stages", list.origin)) = list;
    for (const auto& assignment : stage_overrides_) apply_override(holder, assignment);

    Layer unswept = layer_;
    for (const Node& node : holder.find("stages")->items) {
      stage_defaults_.name = fmt::format("stage{}", stages_.size() + 1);
      if (!problems_.attempt(
              [&] { stages_.push_back(read_stage(node, stage_defaults_, unswept, settings, problems_)); }))
        continue;
      const Strings swept = stages_.back().stage.swept_names();
      if (!stages_.back().stage.baseline)
        std::erase_if(unswept.axes, [&](const Axis& axis) { return is_one_of(axis.names[0], swept); });
    }
  }

  const SweepRequest& request_;
  Node document_;
  Strings stage_overrides_;
  Problems problems_;
  Node workload_;
  Layer layer_;
  Stage stage_defaults_;
  std::vector<StageSource> stages_;
  LoadedSweep loaded_;
};

}  // namespace

LoadedSweep load_sweep(const SweepRequest& request) { return SweepReader(request).read(); }

}  // namespace trawl::spec
