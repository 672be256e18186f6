#include "orchestrator/spec/sweep/sweep_reader.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/paths.h"
#include "common/text/units.h"
#include "orchestrator/spec/script/script_file.h"
#include "orchestrator/spec/site/site_files.h"
#include "orchestrator/spec/sweep/cluster_reader.h"
#include "orchestrator/spec/sweep/launch_reader.h"
#include "orchestrator/spec/sweep/secret_checks.h"
#include "orchestrator/spec/sweep/standard_protocol.h"
#include "orchestrator/spec/sweep/sweep_checks.h"
#include "orchestrator/spec/values/wandb_values.h"
#include "orchestrator/spec/yaml/overrides.h"
#include "orchestrator/spec/yaml/pasted_text.h"

namespace trawl::spec {
namespace {

// A letter stands for the cluster in the ids of its trials and jobs.
constexpr std::size_t kMostClusters = 26;
constexpr std::size_t kMostStages = 100;
constexpr int kMostJobs = 1000;

Work read_work(const Node& node, Diagnostics& diagnostics) {
  Work work;
  const auto amount = [](const Node& value) {
    if (value.number() <= 0) value.fail("the amount of work must be above 0");
    return value.number();
  };
  Mapping fields(node, "'work'", diagnostics);
  fields.read("samples", [&](const Node& value) { work.samples = amount(value); });
  fields.read("epochs", [&](const Node& value) { work.epochs = amount(value); });
  fields.finish();
  if (work.samples && work.epochs) node.fail("'work' has either samples or epochs");
  return work;
}

// The shortest sweep, named after its script.
Node document_for(const Strings& command, bool is_script = false) {
  const Origin origin{is_script ? "trawl" : "the command after --", fs::current_path()};
  Node document;
  Node words{Node::Kind::kList, origin};
  for (const auto& word : command) words.items.emplace_back(scalar_node(word, origin)).quoted = true;
  const std::string name =
      is_script ? fs::path(read_script_call(words).file.text()).stem().string() : name_of_command(command);
  document.entry(scalar_node("name", origin)) = scalar_node(name, origin);
  document.entry(scalar_node("workload", origin))
      .entry(scalar_node(is_script ? "script" : "command", origin)) = words;
  return document;
}

// Its address may be given in full, since it is never printed or exported.
Node without_webhook(Node document) {
  document.entry(scalar_node("notify", document.origin)) = {};
  return document;
}

class SweepReader {
 public:
  explicit SweepReader(const SweepRequest& request)
      : request_(request),
        document_(request.command.empty() ? load_document(request.file)
                                          : document_for(request.command, request.is_script)) {
    if (!document_.is_map())
      document_.fail("a sweep is a mapping, with 'workload' at the least; 'trawl init' writes one");
    // Until the standard protocol is written out, there are no stages for an override to change.
    for (const auto& assignment : request.overrides) {
      if (is_one_of(assignment.substr(0, assignment.find('=')), kLoaderKnobs))
        throw BadInput(
            fmt::format("--set {0:.100}: that is a parameter; write --set params.{0:.100}", assignment));
      if (assignment.starts_with("stages.")) {
        stage_overrides_.push_back(assignment);
      } else {
        apply_override(document_, assignment);
      }
    }
    refuse_secrets(without_webhook(document_));
    refuse_wandb_file(document_);
  }

  LoadedSweep read() {
    Sweep& sweep = loaded_.sweep;
    sweep.file = defaults_.folder / request_.file.filename();
    sweep.name = request_.file.stem();
    warn_of_look_alikes(document_, diagnostics_);
    Mapping fields(document_, "the sweep", diagnostics_);
    fields.read("name", [&](const Node& value) { sweep.name = value.text(); });
    fields.require("workload", [&](const Node& value) { defaults_.workload = value; });
    const SettingsReader settings(diagnostics_, is_builtin(defaults_.workload));
    settings.read_fixed(fields, defaults_.layer);
    read_stage_defaults(fields, stage_defaults_, diagnostics_);
    fields.read("work", [&](const Node& value) { sweep.work = read_work(value, diagnostics_); });
    std::vector<Node> clusters;
    fields.read("clusters", [&](const Node& value) { clusters = value.list(); });
    Node stages;
    fields.read("stages", [&](const Node& value) { stages = value; });
    read_limits(fields);
    fields.finish();

    diagnostics_.attempt([&] { read_clusters(clusters); });
    diagnostics_.attempt([&] { read_stages(stages, settings); });
    // What could not be read would only cause false alarms in the checks.
    diagnostics_.throw_errors();
    share_budget();
    if (const auto& script = sweep.clusters[0].script) sweep.work.seconds = script->time;
    const Node* command = defaults_.workload.find("command");
    check_sweep(sweep.clusters, stages_, (command != nullptr ? *command : defaults_.workload).origin,
                diagnostics_);
    diagnostics_.throw_errors();

    for (StageSource& source : stages_) sweep.stages.push_back(std::move(source.stage));
    if (stage_defaults_.remeasure > 0) add_confirmation(sweep.stages);
    loaded_.warnings = diagnostics_.warnings();
    return std::move(loaded_);
  }

 private:
  void read_limits(Mapping& fields) {
    Sweep& sweep = loaded_.sweep;
    fields.read("max_jobs",
                [&](const Node& value) { sweep.max_jobs = static_cast<int>(value.integer(1, kMostJobs)); });
    fields.read("max_gpu_hours", [&](const Node& value) {
      gpu_budget_ = value.number() * kHour;
      if (gpu_budget_ <= 0) value.fail("the budget must be above 0");
    });
    fields.read("retries", [&](const Node& map) {
      Mapping causes(map, "'retries'", diagnostics_);
      for (auto& allowance : sweep.retries) {
        causes.read(allowance.first, [&](const Node& value) {
          allowance.second = static_cast<int>(value.integer(0, kMostJobs));
        });
      }
      causes.finish();
    });
    fields.read("notify", [&](const Node& value) {
      sweep.notify = value.text();
      const TypedPath variable(sweep.notify);
      if (variable.variable.empty()
              ? !sweep.notify.starts_with("http://") && !sweep.notify.starts_with("https://")
              : !variable.rest.empty()) {
        value.fail("'notify' is an http or https URL, or a $VARIABLE that holds one");
      }
      if (!variable.variable.empty() && !environment_variable(variable.variable))
        diagnostics_.warn(value.origin, variable.variable + " is not set, so nothing will be announced");
    });
  }

  // Clusters advance alone, so each has a fixed part.
  void share_budget() {
    auto& clusters = loaded_.sweep.clusters;
    const auto with_gpus =
        std::ranges::count_if(clusters, [](const Cluster& cluster) { return !cluster.site.gpus.empty(); });
    for (Cluster& cluster : clusters) {
      if (gpu_budget_ && with_gpus > 0)
        cluster.max_gpu_seconds = *gpu_budget_ / static_cast<double>(with_gpus);
    }
  }

  void read_clusters(std::vector<Node> entries) {
    if (!request_.clusters.empty()) entries = chosen_clusters(entries);
    if (entries.empty())
      entries = {default_site(document_.origin, defaults_.workload.find("script") != nullptr)};
    if (entries.size() > kMostClusters)
      entries.back().fail(fmt::format("a sweep has at most {} clusters", kMostClusters));
    Strings names;
    for (const Node& entry : entries) {
      diagnostics_.attempt([&] {
        Cluster& cluster = loaded_.sweep.clusters.emplace_back(read_cluster(entry, defaults_, diagnostics_));
        cluster.letter = std::string(1, static_cast<char>('a' + names.size()));
        const std::string& name = cluster.site.name;
        if (!name.empty() && is_one_of(name, names))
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

  void read_stages(Node list, const SettingsReader& settings) {
    if (list.is_null()) {
      add_starting_values(loaded_.sweep.clusters);
      if (loaded_.sweep.clusters.empty()) return;
      loaded_.standard_stages = standard_protocol(loaded_.sweep.clusters, !defaults_.layer.axes.empty());
      list = *parse_document(*loaded_.standard_stages, {document_.origin.source + " (standard protocol)"})
                  .find("stages");
    }
    if (!list.is_list() || list.items.empty())
      list.fail("'stages' is a list of one or more stages; leave it out for the standard protocol");
    Node holder;
    holder.entry(scalar_node("stages", list.origin)) = list;
    for (const auto& assignment : stage_overrides_) apply_override(holder, assignment);
    if (!stage_overrides_.empty()) {
      // The command shows which parameters stand for secrets.
      holder.entry(scalar_node("workload", list.origin)) = defaults_.workload;
      refuse_secrets(holder);
    }

    if (holder.find("stages")->items.size() > kMostStages)
      list.fail(fmt::format("a sweep has at most {} stages", kMostStages));

    Layer unswept = defaults_.layer;
    for (const Node& node : holder.find("stages")->items) {
      stage_defaults_.name = fmt::format("stage{}", stages_.size() + 1);
      if (!diagnostics_.attempt(
              [&] { stages_.push_back(read_stage(node, stage_defaults_, unswept, settings, diagnostics_)); }))
        continue;
      const Strings swept = stages_.back().stage.space.names();
      if (stages_.back().stage.hands_on() && !stages_.back().stage.hands_on_only_env())
        std::erase_if(unswept.axes, [&](const Axis& axis) { return is_one_of(axis.names[0], swept); });
    }
  }

  const SweepRequest& request_;
  Node document_;
  Strings stage_overrides_;
  Diagnostics diagnostics_;
  SweepDefaults defaults_{.folder = fs::canonical(document_.origin.folder),
                          .submitting = request_.submitting};
  std::optional<double> gpu_budget_;
  Stage stage_defaults_;
  std::vector<StageSource> stages_;
  LoadedSweep loaded_;
};

}  // namespace

std::string name_of_command(const Strings& command) {
  const auto script =
      std::ranges::find_if(command, [](const std::string& word) { return word.ends_with(".py"); });
  return fs::path(script != command.end() ? *script : command[0]).stem();
}

void check_typed_command(const Strings& command) {
  const Node document = document_for(command);
  refuse_secrets(document);
  read_command(*document.find("workload")->find("command"));
}

LoadedSweep load_sweep(const SweepRequest& request) { return SweepReader(request).read(); }

}  // namespace trawl::spec
