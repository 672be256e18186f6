#include "orchestrator/spec/site/site_reader.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "common/error.h"
#include "common/os/processes.h"
#include "common/protocol.h"
#include "common/text/units.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/spec/site/site_files.h"
#include "orchestrator/spec/site/this_machine.h"
#include "orchestrator/spec/sweep/launch_reader.h"
#include "orchestrator/spec/sweep/secret_checks.h"
#include "orchestrator/spec/values/settings_reader.h"
#include "orchestrator/spec/yaml/pasted_text.h"
#include "orchestrator/spec/yaml/text_file.h"

namespace trawl::spec {
namespace {

constexpr int kDefaultCpus = 4;
constexpr int kLargestCount = 1'000'000;
constexpr std::int64_t kLargestTemplate = 64 << 10;
// Each question to a machine behind SSH starts a login shell there.
constexpr double kRemoteMachinePollInterval = 10;

int small_count(const Node& node) { return static_cast<int>(node.integer(1, kLargestCount)); }

std::string read_gpu_name(const Node& node, const Strings& types) {
  return scalar_node(lower_case(node.text()), node.origin).choice("GPU type", types);
}

// Its values are looked up before any site is chosen.
void check_detection(const Node& node, Diagnostics& diagnostics) {
  Mapping fields(node, "'detect'", diagnostics);
  for (const char* key : {"hosts", "env"}) fields.read(key, [](const Node&) {});
  fields.finish();
}

class SiteReader {
 public:
  SiteReader(const Node& reference, Diagnostics& diagnostics)
      : document_(load_site_document(reference)),
        diagnostics_(diagnostics),
        fields_(document_, "a site", diagnostics) {}

  Site read() {
    refuse_secrets(document_);
    warn_of_look_alikes(document_, diagnostics_);
    fields_.read("extends", [](const Node&) {});
    fields_.read("detect", [&](const Node& value) { check_detection(value, diagnostics_); });
    fields_.require("name", [&](const Node& value) { site_.name = value.name(); });
    fields_.require("scheduler", [&](const Node& value) {
      site_.scheduler = value.choice("scheduler", scheduler::scheduler_names());
    });
    read_access();
    apply_defaults();
    read_request();
    read_gpus();
    read_limits();
    read_places();
    read_pace();
    fields_.read("cost", [&](const Node& value) { read_prices(value); });
    fields_.read("occupancy", [&](const Node& value) { read_occupancy_bands(value); });
    fields_.finish();
    return site_;
  }

 private:
  std::string directive_value(const Node& node) const {
    const std::string& text = node.text();
    if (const auto reason = directive_error(site_.scheduler, text)) node.fail(*reason);
    return text;
  }

  void read_directive(Mapping& fields, const char* key, std::string& value) const {
    fields.read(key, [&](const Node& node) { value = directive_value(node); });
  }

  void read_access() {
    fields_.read("ssh", [&](const Node& value) {
      site_.ssh = value.text();
      if (site_.ssh.starts_with('-') || site_.ssh.find_first_of(" \t\n") != std::string::npos) {
        value.fail("'ssh' is one host of your SSH configuration; options go under 'ssh_options'");
      }
    });
    fields_.read("ssh_options", [&](const Node& value) { site_.ssh_options = value.texts(); });
    fields_.read("workdir", [&](const Node& value) { site_.workdir = value.text(); });
  }

  void apply_defaults() {
    site_.job_template = embedded_file(fmt::format("templates/{}.sh.mustache", site_.scheduler));
    site_.settings = {{kCpus, kDefaultCpus}};
    if (site_.is_local()) {
      site_.poll_interval = site_.is_remote() ? kRemoteMachinePollInterval : 1;
      site_.settle_time = 0;
    } else {
      site_.settings[kTime] = kHour;
    }
    site_.divides_cpus = site_.is_local() && !site_.is_remote();
    if (site_.divides_cpus) site_.settings[kCpus] = allowed_cpus().size();
  }

  void read_request() {
    read_directive(fields_, "account", site_.account);
    read_directive(fields_, "cpu_account", site_.cpu_account);
    read_directive(fields_, "partition", site_.partition);
    fields_.read("queue", [&](const Node& value) { site_.partition = directive_value(value); });
    read_directive(fields_, "qos", site_.qos);
    read_directive(fields_, "slurm_cluster", site_.slurm_cluster);
    read_directive(fields_, "select", site_.select);
    read_directive(fields_, "filesystems", site_.filesystems);
    fields_.read("needs_account", [&](const Node& value) { site_.needs_account = value.text(); });
    fields_.read("gpu_request", [&](const Node& value) {
      site_.gpu_request =
          value.choice("way to ask for a GPU", {"gres", "gpus", "gpus-per-node", "gpus-per-task"});
    });
    fields_.read("omit", [&](const Node& list) {
      for (const Node& value : list.list())
        site_.omit.push_back(value.choice("request", {"cpus", "mem", "gpus"}));
    });
    fields_.read("directives", [&](const Node& list) {
      for (const Node& value : list.list()) {
        if (!value.text().starts_with('-') || contains(value.scalar, "\n"))
          value.fail("a directive is one line that starts with an option, such as --tmp=200G");
        site_.directives.push_back(value.scalar);
      }
    });
    fields_.read("setup", [&](const Node& value) {
      site_.setup = value.texts();
      site_.setup_is_shipped = is_shipped(value);
    });
    read_launcher(fields_, site_.launcher, site_.launcher_options, diagnostics_);
    fields_.read("template", [&](const Node& value) { read_template(value); });
    fields_.read("scheduler_env", [&](const Node& map) {
      read_entries(map, diagnostics_, [&](const Node& key, const Node& value) {
        site_.scheduler_env[key.name()] = value.text();
      });
    });
  }

  void read_template(const Node& node) {
    if (std::error_code unreadable; !fs::exists(node.path(), unreadable))
      node.fail(fmt::format("there is no template {}", node.path().string()));
    const Origin file{fs::proximate(node.path()), "", 1, 1};
    site_.job_template = read_written_file(file.source, "a job template", kLargestTemplate);
    if (const auto reason = encoding_error(site_.job_template))
      throw BadInput(fmt::format("{}: {}", file.source, *reason));
    if (site_.job_template.starts_with("\xEF\xBB\xBF")) site_.job_template.erase(0, 3);
    // Schedulers refuse a script with Windows line ends.
    boost::replace_all(site_.job_template, "\r\n", "\n");
    std::ranges::replace(site_.job_template, '\r', '\n');
    Node lines{Node::Kind::kList, file};
    for (const auto& line : split(site_.job_template, '\n'))
      lines.items.push_back(
          scalar_node(line, {file.source, "", static_cast<int>(lines.items.size()) + 1, 1}));
    refuse_secrets(lines);
    check_job_template(site_.job_template, file.source);
    warn_of_look_alikes(site_.job_template, file, true, diagnostics_);
  }

  void read_gpus() {
    fields_.read("gpus", [&](const Node& map) {
      read_entries(map, diagnostics_, [&](const Node& key, const Node& value) {
        site_.gpus.push_back(read_gpu_type(key, value));
      });
    });
    if (site_.is_local() && !site_.is_remote() && document_.find("gpus") == nullptr)
      site_.gpus = detect_gpus();
    fields_.read("cpu_on", [&](const Node& value) {
      site_.cpu_on = value.text().empty() ? "" : read_gpu_name(value, site_.gpu_names());
    });
  }

  static void read_node_layout(Mapping& fields, GpuType& type) {
    fields.read("per_node", [&](const Node& value) { type.per_node = small_count(value); });
    fields.read("sizes", [&](const Node& list) {
      for (const Node& value : list.list()) type.sizes.push_back(small_count(value));
      std::ranges::sort(type.sizes);
    });
    fields.read("cpu_map", [&](const Node& list) {
      if (!list.is_list()) list.fail(R"('cpu_map' lists the CPUs of each GPU, as in ["0-7", "8-15"])");
      for (const Node& value : list.items) type.cpu_map.push_back(read_cpu_list(value));
    });
  }

  GpuType read_gpu_type(const Node& key, const Node& node) const {
    GpuType type{.name = lower_case(key.name()), .gres = key.scalar};
    if (is_one_of(type.name, Strings{protocol::kNoGpu, kAllGpus, kRecommendedGpus})) {
      key.fail(
          fmt::format("'{}' has a meaning of its own in a sweep; give the GPU type another name", type.name));
    }
    if (site_.find_gpu(type.name) != nullptr)
      key.fail(fmt::format("'{}' is given twice, since letter case does not count in a GPU type; keep one",
                           type.name));
    if (node.is_null()) return type;
    Mapping fields(node, "a GPU type", diagnostics_);
    fields.read("gres", [&](const Node& value) { type.gres = value.text().empty() ? "" : value.name(); });
    read_directive(fields, "constraint", type.constraint);
    read_directive(fields, "select", type.select);
    read_directive(fields, "partition", type.partition);
    fields.read("queue", [&](const Node& value) { type.partition = directive_value(value); });
    fields.read("device", [&](const Node& value) { type.device = join(value.texts(), ","); });
    read_node_layout(fields, type);
    fields.read("memory", [&](const Node& value) { type.memory = value.bytes(); });
    fields.read("cpus", [&](const Node& value) { type.cpus = small_count(value); });
    fields.read("mem", [&](const Node& value) { type.mem = value.bytes(); });
    fields.read("count", [&](const Node& value) { type.count = small_count(value); });
    fields.read("restricted", [&](const Node& value) { type.restricted = value.boolean(); });
    fields.finish();
    return type;
  }

  // A site and each of its partitions have these.
  template <typename Holder>
  static void read_job_limits(Mapping& fields, Holder& holder) {
    fields.read("min_time", [&](const Node& value) { holder.min_time = value.walltime(); });
    fields.read("max_time", [&](const Node& value) { holder.max_time = value.walltime(); });
    fields.read("max_jobs", [&](const Node& value) { holder.max_jobs = small_count(value); });
    fields.read("max_nodes", [&](const Node& value) { holder.max_nodes = small_count(value); });
  }

  Partition read_partition(const Node& node) const {
    Partition rule;
    Strings types = site_.gpu_names();
    types.emplace_back(protocol::kNoGpu);
    Mapping fields(node, "a partition", diagnostics_);
    read_directive(fields, "name", rule.name);
    read_directive(fields, "qos", rule.qos);
    fields.read("gpus", [&](const Node& list) {
      for (const Node& value : list.list()) rule.gpus.push_back(read_gpu_name(value, types));
    });
    read_job_limits(fields, rule);
    fields.read("min_nodes", [&](const Node& value) { rule.min_nodes = small_count(value); });
    fields.read("min_gpus", [&](const Node& value) { rule.min_gpus = small_count(value); });
    fields.read("max_gpus", [&](const Node& value) { rule.max_gpus = small_count(value); });
    fields.read("selects_gpus", [&](const Node& value) { rule.selects_gpus = value.boolean(); });
    fields.read("max_cpus", [&](const Node& value) { rule.max_cpus = small_count(value); });
    fields.read("max_mem", [&](const Node& value) { rule.max_mem = value.bytes(); });
    fields.finish();
    return rule;
  }

  void read_limits() {
    fields_.read("resources", [&](const Node& map) {
      const SettingsReader settings(diagnostics_, false);
      Layer layer;
      settings.read_resources(map, layer);
      settings.refuse_axes(layer, "a site");
      site_.settings.update(layer.fixed);
      if (layer.fixed.contains(kCpus)) site_.divides_cpus = false;
    });
    fields_.read("partitions", [&](const Node& list) {
      for (const Node& value : list.list())
        diagnostics_.attempt([&] { site_.partitions.push_back(read_partition(value)); });
    });
    fields_.read("whole_node", [&](const Node& value) { site_.whole_node = value.boolean(); });
    read_job_limits(fields_, site_);
  }

  void read_places() {
    fields_.read("writable", [&](const Node& value) { site_.writable = value.texts(); });
    fields_.read("local_disk", [&](const Node& value) { site_.local_disk = value.text(); });
    fields_.read("worker", [&](const Node& value) {
      site_.worker = site_.is_remote() ? value.text() : value.path().string();
    });
    fields_.read("datasets", [&](const Node& map) {
      read_entries(map, diagnostics_,
                   [&](const Node& key, const Node& value) { site_.datasets[key.name()] = value.text(); });
    });
  }

  void read_prices(const Node& node) {
    const auto price = [](const Node& value) {
      if (value.number() < 0) value.fail("a price cannot be below 0");
      return value.number();
    };
    Prices& prices = site_.prices;
    Mapping fields(node, "'cost'", diagnostics_);
    fields.require("unit", [&](const Node& value) { prices.unit = value.text(); });
    fields.read("gpu", [&](const Node& value) { prices.gpu = price(value); });
    fields.read("gpus", [&](const Node& map) {
      read_entries(map, diagnostics_, [&](const Node& key, const Node& value) {
        prices.gpus[lower_case(key.name())] = price(value);
      });
    });
    fields.read("cpu", [&](const Node& value) { prices.cpu = price(value); });
    fields.read("mem_gb", [&](const Node& value) { prices.mem_gb = price(value); });
    fields.read("node", [&](const Node& value) { prices.node = price(value); });
    fields.read("combine", [&](const Node& value) {
      prices.takes_largest = value.choice("way to combine charges", {"sum", "largest"}) == "largest";
    });
    fields.read("only_gpu_jobs", [&](const Node& value) { prices.only_gpu_jobs = value.boolean(); });
    fields.finish();
  }

  void read_occupancy_bands(const Node& node) {
    OccupancyBands& bands = site_.occupancy;
    Mapping fields(node, "'occupancy'", diagnostics_);
    fields.read("critical", [&](const Node& value) { bands.critical = value.share(); });
    fields.read("good", [&](const Node& value) { bands.good = value.share(); });
    fields.read("excellent", [&](const Node& value) { bands.excellent = value.share(); });
    fields.finish();
    if (bands.critical > bands.good || bands.good > bands.excellent)
      node.fail("'critical', 'good' and 'excellent' must rise in that order");
  }

  void read_pace() {
    fields_.read("poll_interval",
                 [&](const Node& value) { site_.poll_interval = std::max(1.0, value.seconds()); });
    fields_.read("min_poll_interval", [&](const Node& value) { site_.min_poll_interval = value.seconds(); });
    fields_.read("submit_interval",
                 [&](const Node& value) { site_.submit_interval = std::min(kMinute, value.seconds()); });
    fields_.read("settle_time", [&](const Node& value) { site_.settle_time = value.seconds(); });
    site_.ask_queue = true;
    fields_.read("ask_queue", [&](const Node& value) { site_.ask_queue = value.boolean(); });
    fields_.read("jobs_can_submit", [&](const Node& value) { site_.jobs_can_submit = value.boolean(); });
    fields_.read("controller", [&](const Node& value) {
      site_.controller = value.choice("kind of controller", {driver::kDetached, driver::kJob, driver::kNone});
      if (site_.controller == driver::kJob && !site_.can_pass_by_jobs()) {
        value.fail(
            "'controller: job' needs a scheduler on which jobs may submit jobs, and can be had without a "
            "GPU");
      }
    });
  }

  const Node document_;
  Diagnostics& diagnostics_;
  Mapping fields_;
  Site site_;
};

}  // namespace

Site read_site(const Node& reference, Diagnostics& diagnostics) {
  return SiteReader(reference, diagnostics).read();
}

}  // namespace trawl::spec
