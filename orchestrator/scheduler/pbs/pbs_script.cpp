#include "orchestrator/scheduler/pbs/pbs_script.h"

#include <fmt/format.h>

#include <boost/regex.hpp>
#include <cmath>

#include "common/text/units.h"
#include "orchestrator/scheduler/directives.h"

namespace trawl::scheduler {
namespace {

DirectiveSyntax make_qsub_syntax() {
  using enum OptionUse;
  DirectiveSyntax syntax{.prefix = "#PBS", .is_free_form = true, .list_letters = "lW"};
  const auto add = [&](OptionUse use, const Strings& names, const char* reason = "") {
    for (const auto& name : names) {
      syntax.rules.push_back({name, name.size() == 1 ? name[0] : '\0',
                              contains("fhIVXz", name) ? OptionValue::kNone : OptionValue::kRequired, use,
                              reason});
    }
  };
  // -d and -t are Torque's.
  add(kRead, {"A", "d", "v", "l filesystems"});
  add(kAdvised, {"q", "l select", "l nodes", "l ncpus", "l ngpus", "l mem", "l walltime"});
  add(kPassedOn, {"l", "W", "p", "P", "V"});
  add(kLeftOut, {"J", "t", "W max_run_subjobs"}, left_out::kArray);
  add(kLeftOut, {"m", "M"}, left_out::kMail);
  add(kLeftOut, {"a", "h", "W depend"}, left_out::kDelay);
  add(kLeftOut, {"e", "j", "k", "o", "R"}, left_out::kOutput);
  add(kLeftOut, {"N"}, left_out::kName);
  add(kLeftOut, {"W stagein", "W stageout", "W sandbox"}, left_out::kFiles);
  add(kLeftOut, {"c", "C", "f", "I", "r", "S", "u", "X", "z", "W block", "l min_walltime", "l max_walltime"},
      left_out::kControl);
  add(kLeftOut, {"l place"}, left_out::kLayout);
  return syntax;
}

const DirectiveSyntax& qsub_syntax() {
  static const DirectiveSyntax syntax = make_qsub_syntax();
  return syntax;
}

// "2:ncpus=8:ngpus=1", or in the older form of -l nodes, "2:ppn=8:gpus=1".
class Chunks {
 public:
  explicit Chunks(const Directives& directives) : directive(directives.find_any({"l select", "l nodes"})) {
    if (directive == nullptr) return;
    if (contains(directive->value, "+"))
      directives.fail(*directive, "there are two kinds of node; a sweep starts from one");
    parts = split(directive->value, ':');
    if (contains(parts[0], "=")) parts.insert(parts.begin(), "1");
    if (directive->rule.name == "l nodes") {
      cpus_key = "ppn";
      gpus_key = "gpus";
    }
  }

  std::optional<std::string> get(const std::string& key) const {
    const auto found =
        std::ranges::find_if(parts, [&](const auto& part) { return part.starts_with(key + "="); });
    return found == parts.end() ? std::nullopt : std::optional(found->substr(key.size() + 1));
  }

  // An empty value removes it.
  void set(const std::string& key, const std::string& value) {
    auto found = std::ranges::find_if(parts, [&](const auto& part) { return part.starts_with(key + "="); });
    if (found == parts.end()) found = parts.emplace(found);
    *found = value.empty() ? "" : key + "=" + value;
    std::erase(parts, "");
  }

  // What is no count or size, such as system=polaris.
  Strings features() const {
    Strings found(parts.begin() + 1, parts.end());
    std::erase_if(found, [&](const std::string& part) {
      return is_one_of(part.substr(0, part.find('=')),
                       Strings{cpus_key, gpus_key, "mem", "mpiprocs", "ompthreads"});
    });
    return found;
  }

  const Directive* directive;
  Strings parts = {"1"};
  std::string cpus_key = "ncpus";
  std::string gpus_key = "ngpus";
};

std::int64_t pbs_bytes(const Directives& directives, const Directive& directive, const std::string& typed) {
  static const boost::regex size(R"((\d{1,15})([kmgt]?)b?)");
  boost::smatch match;
  const std::string value = lower_case(typed);
  if (!boost::regex_match(value, match, size))
    directives.fail(directive, "the size is not a whole number with kb, mb, gb or tb, such as 16gb");
  const double bytes = std::stod(match.str(1)) * std::pow(1024, std::string_view("bkmgt").find(match.str(2)));
  if (bytes > 0x1p50) directives.fail(directive, "the size is above the limit of 1024tb");
  return std::llround(bytes);
}

std::optional<double> pbs_walltime(const Directives& directives) {
  static const boost::regex clock(R"((\d{1,8}:){0,2}\d{1,8}(\.\d{1,8})?)");
  const Directive* found = directives.find("l walltime");
  if (found == nullptr) return std::nullopt;
  if (!boost::regex_match(found->value, clock))
    directives.fail(*found, "the time is not HOURS:MINUTES:SECONDS");
  double seconds = 0;
  for (const auto& part : split(found->value, ':')) seconds = seconds * kMinute + std::stod(part);
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

JobRequest pbs_request_in(const Directives& directives) {
  JobRequest request = directives.sort_by_use();
  request.account = directives.value("A");
  request.partition = directives.value("q");
  request.folder = directives.value("d");
  request.filesystems = directives.value("l filesystems");
  request.whole_node = contains(directives.value("l place"), "excl");
  request.time = pbs_walltime(directives);

  const Chunks chunks(directives);
  if (chunks.directive != nullptr) request.nodes = directives.count(*chunks.directive, chunks.parts[0]);
  // Outside the select statement, an amount is for the whole job.
  const auto on_node = [&](const std::string& key, const std::string& option,
                           int least) -> std::optional<int> {
    if (const auto value = chunks.get(key)) return directives.count(*chunks.directive, *value, least);
    const Directive* whole = directives.find(option);
    if (whole == nullptr) return std::nullopt;
    return static_cast<int>(divide_up(directives.count(*whole, whole->value, least), request.nodes));
  };
  request.tasks_per_node = std::max(1, on_node("mpiprocs", "", 0).value_or(1));
  request.gpus_per_node = on_node(chunks.gpus_key, "l ngpus", 0).value_or(0);
  if (const auto cpus = on_node(chunks.cpus_key, "l ncpus", 1))
    request.cpus = std::max(1, *cpus / request.tasks_per_node);
  if (const auto mem = chunks.get("mem")) {
    request.mem_per_node = pbs_bytes(directives, *chunks.directive, *mem);
  } else if (const Directive* whole = directives.find("l mem")) {
    request.mem_per_node = pbs_bytes(directives, *whole, whole->value) / request.nodes;
  }
  if (request.mem_per_node == 0) request.mem_per_node.reset();
  request.select = chunks.features();

  for (const Directive& one : directives.all()) {
    if (one.rule.name == "v") add_variables(one.value, request.variables);
  }
  if (const Directive* array = directives.find_any({"J", "t"})) {
    request.variables[array->rule.name == "J" ? "PBS_ARRAY_INDEX" : "PBS_ARRAYID"] =
        array->value.substr(0, array->value.find_first_of("-,%:"));
  }
  return request;
}

std::string pbs_size(std::int64_t bytes) {
  const std::int64_t mebibytes = divide_up(bytes, kMebibyte);
  return mebibytes % 1024 == 0 ? fmt::format("{}gb", mebibytes / 1024) : fmt::format("{}mb", mebibytes);
}

std::string rewrite_pbs_script(const SubmittedScript& script, const JobRequest& wanted) {
  Directives directives(qsub_syntax(), {script.name, script.text});
  const JobRequest before = pbs_request_in(directives);
  Chunks chunks(directives);
  const Strings parts_before = chunks.parts;
  const std::string statement = chunks.directive != nullptr ? chunks.directive->rule.name : "l select";
  const Strings job_wide = {"l ncpus", "l ngpus", "l mem"};
  // PBS refuses those beside a select statement, so all of them move into a new one.
  const bool needs_statement = chunks.directive == nullptr &&
                               (wanted.nodes > 1 || wanted.tasks_per_node > 1 || !wanted.select.empty());
  const bool is_job_wide =
      chunks.directive == nullptr && !needs_statement && directives.find_any(job_wide) != nullptr;
  if (needs_statement) directives.remove(job_wide);

  const bool is_resized =
      needs_statement || before.nodes != wanted.nodes || before.tasks_per_node != wanted.tasks_per_node;
  const auto set = [&](const std::string& key, const std::string& option, std::int64_t amount) {
    const bool is_outside =
        is_job_wide || directives.find(option) != nullptr || (key == "mem" && statement == "l nodes");
    if (is_outside) amount *= wanted.nodes;
    const std::string value = amount == 0 ? "" : key == "mem" ? pbs_size(amount) : std::to_string(amount);
    is_outside ? directives.set(option, value) : chunks.set(key, value);
  };
  chunks.parts[0] = std::to_string(wanted.nodes);
  if (before.tasks_per_node != wanted.tasks_per_node)
    chunks.set("mpiprocs", std::to_string(wanted.tasks_per_node));
  if (wanted.cpus && (is_resized || before.cpus.value_or(1) != wanted.cpus))
    set(chunks.cpus_key, "l ncpus", std::int64_t{*wanted.cpus} * wanted.tasks_per_node);
  if (is_resized || before.gpus_per_node != wanted.gpus_per_node)
    set(chunks.gpus_key, "l ngpus", wanted.gpus_per_node);
  if (wanted.mem_per_node && (is_resized || before.mem_per_node != wanted.mem_per_node))
    set("mem", "l mem", *wanted.mem_per_node);
  std::erase_if(chunks.parts, [&](const auto& part) {
    return is_one_of(part, before.select) && !is_one_of(part, wanted.select);
  });
  std::ranges::copy_if(wanted.select, std::back_inserter(chunks.parts),
                       [&](const auto& part) { return !is_one_of(part, before.select); });
  if (chunks.parts != parts_before) directives.set(statement, join(chunks.parts, ":"));

  if (wanted.time && before.time != std::ceil(*wanted.time))
    directives.set("l walltime", format_clock(*wanted.time));
  directives.set("q", wanted.partition);
  return directives.text();
}

}  // namespace

const ScriptSyntax& pbs_script_syntax() {
  static const ScriptSyntax syntax{
      "PBS_O_WORKDIR", "#PBS -l walltime=",
      [](const Strings& words) { return Directives::count_options(qsub_syntax(), words); },
      [](const SubmittedScript& script) { return pbs_request_in(Directives(qsub_syntax(), script)); },
      rewrite_pbs_script};
  return syntax;
}

}  // namespace trawl::scheduler
