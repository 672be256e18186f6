#include "orchestrator/scheduler/slurm/slurm_script.h"

#include <fmt/format.h>

#include <boost/regex.hpp>
#include <cmath>

#include "common/text/units.h"
#include "orchestrator/scheduler/slurm/sbatch_options.h"

namespace trawl::scheduler {
namespace {

// The most specific comes first.
const Strings kGpuOptions = {"gpus-per-task", "tres-per-task",   "gpus-per-node",
                             "gres",          "gpus-per-socket", "gpus"};
const Strings kMemoryOptions = {"mem", "mem-per-cpu", "mem-per-gpu"};
const Strings kTasksPerNodeOptions = {"ntasks-per-node", "tasks-per-node"};

// One option's GPUs. --gres and --tres-per-task list other things beside them.
struct GpuOption {
  std::string name;
  std::string type;
  int count = 0;
  // As typed: "gpu" or "gres/gpu", and what stands before the count.
  std::string resource;
  char separator = ':';
  Strings others;

  bool is_per_task() const { return name.ends_with("-task"); }

  std::string spell() const {
    Strings parts = {resource, type}, items = others;
    std::erase(parts, "");
    if (count > 0)
      items.insert(items.begin(), parts.empty() ? std::to_string(count)
                                                : fmt::format("{}{}{}", join(parts, ":"), separator, count));
    return join(items, ",");
  }
};

GpuOption read_gpu_option(const Directives& directives, const Directive& directive) {
  static const boost::regex in_list(R"(((?:gres[/:])?gpu)(?::(?!\d+$)([^:=]+))?(?:([:=])(.*))?)");
  static const boost::regex alone(R"(()(?:(?!\d+$)([^:=]+))??(?:(^|:)(\d[^:]*))?)");
  GpuOption option{directive.rule.name};
  const bool is_list = !option.name.starts_with("gpus");
  for (const auto& item : split(directive.value, ',')) {
    boost::smatch match;
    if (item.empty() || lower_case(item) == "none") continue;
    if (!boost::regex_match(item, match, is_list ? in_list : alone)) {
      if (!is_list) directives.fail(directive, "the form is COUNT or TYPE:COUNT");
      option.others.push_back(item);
      continue;
    }
    if (option.count > 0) directives.fail(directive, "there are two types of GPU; a sweep starts from one");
    option.resource = match.str(1);
    option.type = match.str(2);
    if (match.str(3) == "=") option.separator = '=';
    option.count = match[4].matched ? directives.count(directive, match.str(4), 0) : 1;
  }
  return option;
}

// Those that ask for any.
std::vector<GpuOption> gpu_options(const Directives& directives) {
  std::vector<GpuOption> options;
  for (const auto& name : kGpuOptions) {
    if (const Directive* found = directives.find(name))
      options.push_back(read_gpu_option(directives, *found));
  }
  std::erase_if(options, [](const GpuOption& option) { return option.count == 0; });
  return options;
}

// A job has that many times the option's count on each node, or with --gpus, on all nodes together.
int gpu_multiplier(const Directives& directives, const GpuOption& option, int tasks_per_node) {
  if (option.is_per_task()) return tasks_per_node;
  return option.name == "gpus-per-socket" ? directives.count("sockets-per-node").value_or(1) : 1;
}

void read_tasks_and_gpus(const Directives& directives, JobRequest& request) {
  const auto up = [](int amount, int parts) { return static_cast<int>(divide_up(amount, parts)); };
  const auto tasks = directives.count("ntasks"), tasks_per_gpu = directives.count("ntasks-per-gpu");
  const Directive* per_node = directives.find_any(kTasksPerNodeOptions);
  if (per_node != nullptr) request.tasks_per_node = directives.count(*per_node, per_node->value);
  if (const Directive* nodes = directives.find("nodes")) {
    request.nodes = directives.count(*nodes, nodes->value.substr(0, nodes->value.find_first_of("-,")));
    request.nodes = std::min(request.nodes, tasks.value_or(request.nodes));
  } else if (tasks && per_node != nullptr) {
    request.nodes = up(*tasks, request.tasks_per_node);
  }
  const std::vector<GpuOption> options = gpu_options(directives);
  // Two counts together can say how many nodes or tasks there are.
  if (options.size() > 1 && options.back().name == "gpus" && !tasks) {
    const int parts = up(options.back().count, options[0].count);
    if (options[0].is_per_task()) {
      if (per_node == nullptr) request.tasks_per_node = up(parts, request.nodes);
    } else if (directives.find("nodes") == nullptr) {
      request.nodes = parts;
    }
  }
  if (tasks) request.tasks_per_node = up(*tasks, request.nodes);
  if (tasks && *tasks % request.nodes != 0) {
    request.warnings.push_back({directives.find("ntasks")->line,
                                directives.spell("ntasks", std::to_string(*tasks)),
                                fmt::format("a sweep's jobs have {} on every node", request.tasks_per_node)});
  }

  for (const GpuOption& option : options) {
    const int count = option.count * gpu_multiplier(directives, option, request.tasks_per_node);
    request.gpus_per_node =
        std::max(request.gpus_per_node, option.name == "gpus" ? up(count, request.nodes) : count);
    if (request.gpu_type.empty()) request.gpu_type = option.type;
    // Each task then sees only its own GPUs.
    if (option.is_per_task() && request.tasks_per_node > 1) request.gpu_request = "gpus-per-task";
  }
  if (tasks_per_gpu && tasks) {
    request.gpus_per_node = std::max(request.gpus_per_node, up(request.tasks_per_node, *tasks_per_gpu));
  } else if (tasks_per_gpu && request.gpus_per_node > 0) {
    request.tasks_per_node = static_cast<int>(
        std::min<std::int64_t>(std::int64_t{*tasks_per_gpu} * request.gpus_per_node, 1 << 20));
  }
}

void read_cpus(const Directives& directives, JobRequest& request) {
  request.cpus = directives.count("cpus-per-task");
  if (const Directive* tres = directives.find("tres-per-task")) {
    for (const auto& item : split(tres->value, ',')) {
      if (item.starts_with("cpu=") || item.starts_with("cpu:"))
        request.cpus = directives.count(*tres, item.substr(4));
    }
  }
  const Directive* last = directives.find_any({"cpus-per-task", "cpus-per-gpu"});
  if (last != nullptr && last->rule.name == "cpus-per-gpu" && request.gpus_per_node > 0) {
    const std::int64_t on_node = std::int64_t{directives.count(*last, last->value)} * request.gpus_per_node;
    request.cpus = static_cast<int>(std::clamp<std::int64_t>(on_node / request.tasks_per_node, 1, 1 << 20));
  }
  if (const auto least = directives.count("mincpus"); least && !request.cpus)
    request.cpus = std::max(1, *least / request.tasks_per_node);
}

// How many times a node has the amount that the option names.
std::int64_t memory_multiplier(const std::string& option, const JobRequest& request) {
  if (option == "mem-per-cpu") return std::int64_t{request.cpus.value_or(1)} * request.tasks_per_node;
  return option == "mem-per-gpu" ? request.gpus_per_node : 1;
}

void read_memory(const Directives& directives, JobRequest& request) {
  static const boost::regex size(R"((\d{1,9})(?:([kmgt])b?)?)");
  const Directive* found = directives.find_any(kMemoryOptions);
  if (found == nullptr) return;
  boost::smatch match;
  const std::string value = lower_case(found->value);
  if (!boost::regex_match(value, match, size))
    directives.fail(*found, "the size is not a whole number with K, M, G or T, such as 16G");
  const auto power = match[2].matched ? std::string_view("bkmgt").find(match.str(2)) : 2;
  const double bytes = std::stod(match.str(1)) * std::pow(1024, power) *
                       static_cast<double>(memory_multiplier(found->rule.name, request));
  if (bytes > 0x1p50) directives.fail(*found, "the size is above the limit of 1024T");
  // 0 is all that the node has.
  if (bytes > 0) request.mem_per_node = std::llround(bytes);
}

std::optional<double> read_time_limit(const Directives& directives) {
  static const boost::regex clock(R"((\d{1,6}-)?\d{1,6}(:\d{1,6}){0,2})");
  const Directive* found = directives.find("time");
  if (found == nullptr || is_one_of(lower_case(found->value), Strings{"-1", "infinite", "unlimited"}))
    return std::nullopt;
  if (!boost::regex_match(found->value, clock))
    directives.fail(*found, "the time is not MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS:MINUTES:SECONDS");
  const Strings days = split(found->value, '-'), parts = split(days.back(), ':');
  double unit = days.size() > 1 || parts.size() == 3 ? kHour : kMinute;
  double seconds = days.size() > 1 ? std::stod(days[0]) * kDay : 0;
  for (const auto& part : parts) seconds += std::stod(part) * std::exchange(unit, unit / kMinute);
  return seconds > 0 ? std::optional(std::ceil(seconds / kMinute) * kMinute) : std::nullopt;
}

JobRequest slurm_request_in(const Directives& directives) {
  JobRequest request = directives.sort_by_use();
  if (const Directive* wrap = directives.find("wrap"))
    directives.fail(*wrap, "there is no script; give trawl that command itself, after --");
  request.account = directives.value("account");
  request.partition = directives.value("partition");
  request.qos = directives.value("qos");
  request.folder = directives.value("chdir");
  request.constraint = directives.value("constraint");
  if (const Directive* cluster = directives.find_any({"cluster", "clusters"}))
    request.cluster = cluster->value;
  request.whole_node = directives.find("exclusive") != nullptr && directives.value("exclusive").empty();
  read_tasks_and_gpus(directives, request);
  read_cpus(directives, request);
  read_memory(directives, request);
  request.time = read_time_limit(directives);
  if (const Directive* gres = directives.find("gres")) {
    if (const Strings others = read_gpu_option(directives, *gres).others; !others.empty()) {
      request.directives.push_back(directives.spell("gres", join(others, ",")));
      // A second --gres would replace the first.
      if (request.gpu_request.empty()) request.gpu_request = "gpus-per-node";
    }
  }
  add_variables(directives.value("export"), request.variables);
  if (const Directive* array = directives.find("array"))
    request.variables["SLURM_ARRAY_TASK_ID"] = array->value.substr(0, array->value.find_first_of("-,%:"));
  return request;
}

JobRequest read_slurm_script(const SubmittedScript& script) {
  const Directives directives(sbatch_syntax(), script);
  JobRequest request = slurm_request_in(directives);
  // The environment wins over the script, and loses to the submitting line.
  for (const auto& [variable, name, value] : {std::tuple("SBATCH_ACCOUNT", "account", &request.account),
                                              std::tuple("SBATCH_PARTITION", "partition", &request.partition),
                                              std::tuple("SBATCH_QOS", "qos", &request.qos)}) {
    const Directive* found = directives.find(name);
    if (found != nullptr && found->line != 0) *value = environment_variable(variable).value_or(*value);
  }
  return request;
}

class SlurmRewriter {
 public:
  SlurmRewriter(const SubmittedScript& script, const JobRequest& wanted)
      : directives_(sbatch_syntax(), {script.name, script.text}), wanted_(wanted) {}

  std::string rewrite() {
    set_tasks();
    set_gpus();
    set_cpus();
    set_memory();
    set_time();
    directives_.set("partition", wanted_.partition);
    directives_.set("qos", wanted_.qos);
    directives_.set("constraint", wanted_.constraint);
    set_node_directives();
    return directives_.text();
  }

 private:
  JobRequest now() const { return slurm_request_in(directives_); }
  bool has(const std::string& name) const { return directives_.find(name) != nullptr; }
  void set_count(const std::string& name, std::int64_t count) {
    directives_.set(name, std::to_string(count));
  }

  void set_tasks() {
    if (now().nodes == wanted_.nodes && now().tasks_per_node == wanted_.tasks_per_node) return;
    directives_.remove({"ntasks-per-gpu"});
    if (has("ntasks")) set_count("ntasks", std::int64_t{wanted_.nodes} * wanted_.tasks_per_node);
    if (const Directive* per_node = directives_.find_any(kTasksPerNodeOptions))
      set_count(std::string(per_node->rule.name), wanted_.tasks_per_node);
    if (now().nodes != wanted_.nodes) set_count("nodes", wanted_.nodes);
    if (now().tasks_per_node != wanted_.tasks_per_node) set_count("ntasks-per-node", wanted_.tasks_per_node);
  }

  void set_gpus() {
    const int count = wanted_.gpus_per_node;
    if (now().gpus_per_node == count && (count == 0 || now().gpu_type == wanted_.gpu_type)) return;
    for (GpuOption option : gpu_options(directives_)) {
      const int parts = gpu_multiplier(directives_, option, wanted_.tasks_per_node);
      option.count = option.name == "gpus" ? count * wanted_.nodes : count % parts == 0 ? count / parts : 0;
      option.type = wanted_.gpu_type;
      directives_.set(option.name, option.spell());
    }
    if (count == 0) {
      directives_.remove(
          {"cpus-per-gpu", "mem-per-gpu", "ntasks-per-gpu", "gpu-bind", "gpu-freq", "gres-flags"});
      set_tasks();
    } else if (gpu_options(directives_).empty()) {
      // A count of 0 in one option would contradict the new one.
      directives_.remove({"gpus", "gpus-per-task", "gpus-per-socket"});
      const bool by_gres = wanted_.gpu_request == "gres" && !has("gres");
      const GpuOption option{by_gres ? "gres" : "gpus-per-node", wanted_.gpu_type, count,
                             by_gres ? "gpu" : ""};
      directives_.set(option.name, option.spell());
    }
  }

  void set_cpus() {
    if (!wanted_.cpus || now().cpus.value_or(1) == wanted_.cpus) return;
    const std::int64_t on_node = std::int64_t{*wanted_.cpus} * wanted_.tasks_per_node;
    if (has("cpus-per-gpu") && !has("cpus-per-task") && wanted_.gpus_per_node > 0)
      return set_count("cpus-per-gpu", divide_up(on_node, wanted_.gpus_per_node));
    directives_.remove({"cpus-per-gpu", "mincpus"});
    static const boost::regex in_tres(R"((?<![^,])(cpu[=:])\d+)");
    const std::string tres = directives_.value("tres-per-task");
    directives_.set("tres-per-task",
                    boost::regex_replace(tres, in_tres, fmt::format("${{1}}{}", *wanted_.cpus)));
    if (has("cpus-per-task") || now().cpus != wanted_.cpus) set_count("cpus-per-task", *wanted_.cpus);
  }

  void set_memory() {
    if (!wanted_.mem_per_node || now().mem_per_node == wanted_.mem_per_node) return;
    if (now().gpus_per_node == 0) directives_.remove({"mem-per-gpu"});
    const Directive* found = directives_.find_any(kMemoryOptions);
    const std::string name = found != nullptr ? found->rule.name : "mem";
    const std::string typed = found != nullptr ? found->value : "1G";
    const std::int64_t mebibytes =
        divide_up(*wanted_.mem_per_node, memory_multiplier(name, now()) * kMebibyte);
    std::string unit = typed.substr(std::min(typed.find_first_not_of("0123456789"), typed.size()));
    const bool in_mebibytes = typed != "0" && (unit.empty() || unit[0] == 'm' || unit[0] == 'M');
    if (in_mebibytes) return directives_.set(name, std::to_string(mebibytes) + unit);
    const bool is_whole = mebibytes % 1024 == 0;
    if (unit.empty()) unit = "G";
    unit[0] = std::islower(unit[0]) != 0 ? (is_whole ? 'g' : 'm') : (is_whole ? 'G' : 'M');
    directives_.set(name, std::to_string(is_whole ? mebibytes / 1024 : mebibytes) + unit);
  }

  void set_time() {
    if (!wanted_.time) return;
    const double minutes = std::ceil(*wanted_.time / kMinute), seconds = minutes * kMinute;
    if (now().time == seconds) return;
    const std::string typed = directives_.value("time");
    const double days = std::floor(seconds / kDay);
    if (to_number(typed) > 0) return set_count("time", std::llround(minutes));
    directives_.set("time", contains(typed, "-")
                                ? fmt::format("{:.0f}-{}", days, format_clock(seconds - days * kDay))
                                : format_clock(seconds));
  }

  void set_node_directives() {
    if (now().node_directives == wanted_.node_directives) return;
    const Directives wanted(sbatch_syntax(), {"", "#SBATCH " + join(wanted_.node_directives, " ")});
    for (const OptionRule& rule : sbatch_syntax().rules) {
      if (rule.use == OptionUse::kChoosesNodes) directives_.set(rule.name, wanted.value(rule.name));
    }
  }

  Directives directives_;
  const JobRequest& wanted_;
};

}  // namespace

const ScriptSyntax& slurm_script_syntax() {
  static const ScriptSyntax syntax{
      "SLURM_SUBMIT_DIR", "#SBATCH --time=",
      [](const Strings& words) { return Directives::count_options(sbatch_syntax(), words); },
      read_slurm_script,
      [](const SubmittedScript& script, const JobRequest& wanted) {
        return SlurmRewriter(script, wanted).rewrite();
      }};
  return syntax;
}

}  // namespace trawl::scheduler
