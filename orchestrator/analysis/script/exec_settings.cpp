#include "orchestrator/analysis/script/exec_settings.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/trial/settings.h"

namespace trawl::analysis {
namespace {

struct ExecValues {
  const char* in_words;
  bool (*accepts)(const Json& value);
};

const ExecValues kTruthValue = {"true or false", [](const Json& value) { return value.is_boolean(); }};
const ExecValues kFromZero = {"a whole number from 0",
                              [](const Json& value) { return value.is_number_unsigned(); }};
const ExecValues kFromOne = {"a whole number from 1",
                             [](const Json& value) { return value.is_number_unsigned() && value > 0; }};
const ExecValues kFactor = {"a number above 0",
                            [](const Json& value) { return value.is_number() && value > 0; }};
const ExecValues kPrecisions = {
    "fp32, tf32, bf16 or fp16", [](const Json& value) {
      return is_one_of(plain_text(value), Strings{"fp32", "tf32", "bf16", "fp16"});
    }};
const ExecValues kCompileModes = {
    "true, false, default, reduce-overhead, max-autotune or max-autotune-no-cudagraphs",
    [](const Json& value) {
      return is_one_of(plain_text(value), Strings{"true", "false", "default", "reduce-overhead",
                                                  "max-autotune", "max-autotune-no-cudagraphs"});
    }};

struct ExecSetting {
  const char* name;
  // Its key in $TRAWL_REPORTER.
  const char* group;
  const ExecValues& values;
  // {} stands for the value. Empty for an argument of DataLoader.
  const char* python = "";
};

const std::vector<ExecSetting> kExecSettings = {
    {kBatchSize, "knobs", kFromOne},
    {kNumWorkers, "knobs", kFromZero},
    {kPrefetchFactor, "knobs", kFromOne},
    {"pin_memory", "knobs", kTruthValue},
    {"persistent_workers", "knobs", kTruthValue},
    {kBatchScale, "knobs", kFactor, "batch_size = round(batch_size * {})"},
    {"micro_batch_scale", "knobs", kFactor,
     "batch_size, accumulation_steps = round(batch_size * {0}), round(accumulation_steps / {0})"},
    {"precision", "switches", kPrecisions,
     "with torch.autocast(device.type, dtype=torch.{}): ...  # the forward pass"},
    {"compile", "switches", kCompileModes, "model = torch.compile(model, mode=\"{}\")"},
    {"channels_last", "switches", kTruthValue, "model = model.to(memory_format=torch.channels_last)"},
    {"fused_optimizer", "switches", kTruthValue, "optimizer = YourOptimizer(..., fused={})"},
    {"cudnn_benchmark", "switches", kTruthValue, "torch.backends.cudnn.benchmark = {}"}};

const ExecSetting* find_exec_setting(std::string_view name) {
  const auto found =
      std::ranges::find_if(kExecSettings, [&](const ExecSetting& one) { return one.name == name; });
  return found == kExecSettings.end() ? nullptr : &*found;
}

std::string python_value(const Json& value) {
  return value == true ? "True" : value == false ? "False" : plain_text(value);
}

Strings python_lines(const ExecSetting& setting, const Json& value) {
  const auto line = [&](const std::string& text) { return fmt::format(fmt::runtime(setting.python), text); };
  if (value == "tf32") return {"torch.set_float32_matmul_precision(\"high\")"};
  if (value == "bf16") return {line("bfloat16")};
  if (value == "fp16")
    return {line("float16"), "scaler = torch.amp.GradScaler()  # to scale the loss and take the step"};
  if (value == false || value == "fp32") return {};
  return {line(value == true && &setting.values == &kCompileModes ? "default" : python_value(value))};
}

}  // namespace

bool is_exec_setting(std::string_view name) { return find_exec_setting(name) != nullptr; }

Json read_exec_settings(const Strings& words) {
  Json groups = {{"knobs", Json::object()}, {"switches", Json::object()}};
  for (const auto& word : words) {
    const auto sign = word.find('=');
    if (sign == std::string::npos)
      throw BadInput(fmt::format("trawl: '{}' is not NAME=VALUE; the program goes after --", word));
    const std::string name = word.substr(0, sign), typed = lower_case(word.substr(sign + 1));
    const ExecSetting* setting = find_exec_setting(name);
    if (setting == nullptr) {
      Strings names;
      for (const ExecSetting& known : kExecSettings) names.emplace_back(known.name);
      throw BadInput(fmt::format("trawl: unknown setting '{}'; {}", name, suggest(name, names)));
    }
    const Json value = Json::accept(typed) ? Json::parse(typed) : Json(typed);
    if (!setting->values.accepts(value))
      throw BadInput(fmt::format("trawl: {} must be {}, not '{}'", name, setting->values.in_words,
                                 word.substr(sign + 1)));
    groups[setting->group][name] = value;
  }
  return groups;
}

Strings exec_comment(const Json& settings) {
  Strings arguments, lines;
  for (const ExecSetting& setting : kExecSettings) {
    if (!settings.contains(setting.name)) continue;
    if (*setting.python == 0) {
      arguments.push_back(fmt::format("{}={}", setting.name, python_value(settings[setting.name])));
    } else {
      std::ranges::copy(python_lines(setting, settings[setting.name]), std::back_inserter(lines));
    }
  }
  if (!arguments.empty()) lines.insert(lines.begin(), fmt::format("DataLoader(..., {})", join(arguments)));
  for (std::string& line : lines) line.insert(0, "#   ");
  if (!lines.empty())
    lines.insert(lines.begin(), "# To do without 'trawl exec', write this in your program:");
  return lines;
}

}  // namespace trawl::analysis
