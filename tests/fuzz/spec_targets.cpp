// What users type: sweeps, sites, --set, ranges, units, job templates and placeholders.
#include <boost/algorithm/string.hpp>
#include <cmath>

#include "common/error.h"
#include "common/text/placeholders.h"
#include "common/text/units.h"
#include "orchestrator/plan/estimate.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/spec/sweep/sweep_reader.h"
#include "orchestrator/spec/values/range.h"
#include "tests/fuzz/targets.h"

namespace trawl::fuzz {
namespace {

const std::string kSoundWorkload = "workload: {command: [/bin/sh]}\n";
const std::string kSoundSweep = kSoundWorkload + R"(
stages:
  - {name: one, gpus: [cpu, all], sweep: {batch_size: [8, 16]}}
  - {name: two, gpus: recommended, sweep: {lr: {from: 0.1, to: 1, count: 3}}}
)";
const std::string kSoundSite = R"(
scheduler: slurm
gpus: {a100: {per_node: 4, cpus: 8, mem: 64G}, a100l: , h100: , rtx8000: }
datasets: {imagenet: /usr}
)";

void plan_sweep(const std::string& sweep, const std::string& site, const Strings& overrides = {}) {
  write_file("sweep.yaml", sweep);
  write_file("site.yaml", site);
  const spec::Sweep checked = spec::load_sweep({"sweep.yaml", overrides, {"site.yaml"}}).sweep;
  const Json stored = Json::parse(dump(Json(checked)));
  require(Json(stored.get<spec::Sweep>()) == Json(checked), "a stored sweep is read back the same");

  const auto estimates = plan::estimate_stages(checked);
  for (const plan::StageEstimate& stage : estimates) {
    require(stage.trials >= 0 && stage.jobs >= 0 && std::isfinite(stage.gpu_seconds),
            "an estimate is an amount");
  }
  // Large stages would only slow the search down.
  if (estimates.at(0).trials > 100) return;
  Strings words = {"sweep.yaml", "--cluster", "site.yaml", "--scripts", "scripts"};
  for (const auto& assignment : overrides) words.push_back("--set=" + assignment);
  run_trawl("plan", words);
}

// The manual's examples hold most keys.
Strings yaml_in_the_manual() {
  Strings blocks;
  for (const auto& page : source_files("docs", ".md")) {
    Strings parts;
    boost::iter_split(parts, page, boost::first_finder("```"));
    for (const auto& part : parts) {
      if (part.starts_with("yaml\n")) blocks.push_back(part.substr(part.find('\n') + 1));
    }
  }
  return blocks;
}

Strings sweep_seeds() {
  Strings seeds = source_files("sweeps", ".yaml");
  for (const auto& block : yaml_in_the_manual())
    seeds.push_back(contains(block, "workload:") ? block : kSoundWorkload + block);
  return seeds;
}

Strings site_seeds() {
  Strings seeds = source_files("deploy/sites");
  std::ranges::copy_if(yaml_in_the_manual(), std::back_inserter(seeds), [](const std::string& block) {
    return contains(block, "scheduler:") || contains(block, "extends:");
  });
  return seeds;
}

void parse_range(const std::string& input) {
  const spec::Node document = spec::parse_document(input, {"range.yaml", "/", 1, 1});
  require(spec::parse_document(document.as_typed(), {"a copy"}).as_typed() == document.as_typed(),
          "a document is read back as it was typed");
  spec::Diagnostics diagnostics;
  spec::read_entries(document, diagnostics, [&](const spec::Node& setting, const spec::Node& range) {
    for (const spec::Node& value : spec::expand_range(range, setting.scalar, true, diagnostics))
      require(!contains(value.scalar, "n"), "a range has no inf or nan");
  });
  diagnostics.throw_errors();
}

void parse_unit(const std::string& input) {
  spec::Diagnostics refusals;
  const bool is_size = refusals.attempt([&] {
    const std::int64_t bytes = parse_bytes(input);
    require(bytes >= 0 && std::abs(parse_bytes(format_bytes(bytes)) - bytes) <= bytes / 1000,
            "a size is printed to four digits");
  });
  const bool is_duration = refusals.attempt([&] {
    const double seconds = parse_duration(input);
    require(parse_duration(format_clock(seconds)) == std::ceil(seconds), "a clock is rounded up");
    require(std::abs(parse_duration(format_duration(seconds)) - seconds) <= 0.06 + seconds / 19,
            "a duration is printed to two units");
  });
  const bool is_share = refusals.attempt([&] {
    const double share = parse_share(input);
    require(share >= 0 && share < 1, "a share is below 100%");
  });
  if (!is_size && !is_duration && !is_share) refusals.throw_errors();
}

void parse_template(const std::string& input) {
  spec::check_job_template(input, "job.sh");
  spec::render_job_template(
      input, {.job_name = "a", .log = "/it's/a-log", .gres = "gpu:1", .setup = {"one", "two"}, .run = "go"});
}

void parse_placeholders(const std::string& input) {
  Json themselves = Json::object();
  for (const auto& name : placeholders_in(input)) themselves[name] = "{{" + name + "}}";
  require(placeholders_in(fill_placeholders(input, themselves)) == placeholders_in(input),
          "a value is put in as it is");
}

}  // namespace

Targets spec_targets() {
  return {{"sweep", [](const std::string& input) { plan_sweep(input, kSoundSite); }, sweep_seeds},
          {"site", [](const std::string& input) { plan_sweep(kSoundSweep, input); }, site_seeds},
          {"set", [](const std::string& input) { plan_sweep(kSoundSweep, kSoundSite, lines_of(input)); }},
          {"range", parse_range},
          {"units", parse_unit,
           [] { return Strings{"1.5 GiB", "32G", "1h30m", "2 hours", "1-12:00:00", "30:00", "2%", "0.02"}; }},
          {"template", parse_template, [] { return source_files("templates", ".sh.mustache"); }},
          {"placeholders", parse_placeholders,
           [] { return Strings{R"(--lr={{ lr }} {"a": {"b": {{optim.beta}}}} {{{x}}})"}; }}};
}

}  // namespace trawl::fuzz
