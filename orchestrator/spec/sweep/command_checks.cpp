#include "orchestrator/spec/sweep/command_checks.h"

#include <fmt/format.h>

#include <boost/program_options/parsers.hpp>

#include "common/error.h"
#include "common/text/placeholders.h"
#include "common/trial/settings.h"
#include "orchestrator/spec/values/hydra_values.h"

namespace trawl::spec {
namespace {

const Strings kJobSubmitters = {"sbatch", "salloc", "qsub", "bsub"};
// Each runs the command that follows its own options.
const Strings kCommandWrappers = {"env",  "exec",    "command", "nohup", "nice",
                                  "time", "timeout", "stdbuf",  "setsid"};
const Strings kWrapperOptionsWithValues = {"-u", "--unset", "-C", "--chdir", "-s", "--signal"};
const Strings kShellPrograms = {"sh", "bash", "zsh", "dash"};
// A parameter of one of these names would mean something else to trawl.
const Strings kOwnSettingNames = {"mem", kLauncher, kStorage, kDataPlaceholder};

std::string program_name(const std::string& word) { return fs::path(word).filename(); }

// From the program on, past wrappers, their options and variables.
Strings without_wrappers(const Strings& command) {
  auto word = command.begin();
  for (bool skips_value = false; word != command.end(); ++word) {
    const bool leads = skips_value || word->empty() || is_one_of(program_name(*word), kCommandWrappers) ||
                       word->starts_with('-') || contains(*word, "=") ||
                       std::isdigit(static_cast<unsigned char>(word->front())) != 0;
    if (!leads) break;
    skips_value = is_one_of(*word, kWrapperOptionsWithValues);
  }
  return {word, command.end()};
}

// Roughly, the commands of bash -c '...'. One that is missed is still stopped when a trial tries it.
std::vector<Strings> commands_of_shell(const Strings& command) {
  const auto option = std::ranges::find_if(command, [](const std::string& word) {
    return word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
  });
  if (!is_one_of(program_name(command[0]), kShellPrograms) || command.end() - option < 2) return {};
  std::vector<Strings> commands;
  try {
    std::string script;
    char quote = 0;
    for (const char letter : *(option + 1)) {
      if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) quote = quote == 0 ? letter : '\0';
      script += quote == 0 && contains(";&|\n", {&letter, 1}) ? '\0' : letter;
    }
    for (const auto& line : split(script, '\0')) commands.push_back(boost::program_options::split_unix(line));
  } catch (const std::runtime_error&) {
    // It has an escape that only a shell can read.
  }
  return commands;
}

// key=value, which is all that a Hydra program takes beside options.
bool is_override(const std::string& word) { return !word.starts_with('-') && contains(word, "="); }

std::string override_key(const std::string& word) {
  const std::string key = word.substr(0, word.find('='));
  return key.substr(std::min(key.find_first_not_of("+~"), key.size()));
}

std::string override_value(const std::string& word) { return word.substr(word.find('=') + 1); }

// The -m of python and torchrun comes before a module, and that of other programs often before a model.
bool is_hydras_m(const Strings& command, std::size_t position) {
  if (command[position] != "-m") return false;
  if (position + 1 < command.size() && !command[position + 1].starts_with('-'))
    return is_override(command[position + 1]);
  return std::ranges::any_of(command, [](const std::string& word) {
    return is_override(word) &&
           (is_hydra_sweep(override_value(word)) || override_key(word).starts_with("hydra"));
  });
}

bool asks_for_multirun(const Strings& command, std::size_t position) {
  const std::string& word = command[position];
  return word == "--multirun" || is_hydras_m(command, position) ||
         (override_key(word) == "hydra.mode" && lower_case(override_value(word)) == "multirun");
}

// In a list without quotes, YAML has cut a=1,2 into the words a=1 and 2.
Strings with_overrides_rejoined(const Strings& command, std::size_t first) {
  Strings words;
  for (const auto& word : command) {
    if (words.size() > first && is_override(words.back()) && !contains(word, "=") && !word.starts_with('~') &&
        (!word.starts_with('-') || to_number(word))) {
      words.back() += "," + word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

std::string parameter_for(std::string key) {
  std::ranges::replace(key, '@', '.');
  const bool is_taken =
      is_one_of(key, kStandardPlaceholders) || is_one_of(key, kOwnSettingNames) || !is_parameter(key);
  return is_taken ? "hydra_" + key : key;
}

// `program` is the position of the program, after any wrappers.
void refuse_multirun(const Strings& typed, std::size_t program, const Origin& origin) {
  const Strings words = with_overrides_rejoined(typed, program);
  const Strings own(words.begin() + static_cast<std::ptrdiff_t>(program), words.end());
  Node command{Node::Kind::kList};
  for (std::size_t i = 0; i < program; ++i) command.items.push_back(scalar_node(words[i], origin));
  bool is_multirun = false;
  for (std::size_t i = 0; i < own.size(); ++i) is_multirun = is_multirun || asks_for_multirun(own, i);
  if (!is_multirun) return;

  std::string sweep;
  for (std::size_t i = 0; i < own.size(); ++i) {
    std::string word = own[i];
    const std::string key = is_override(word) ? override_key(word) : "";
    // Hydra's launcher and sweeper act only in a multirun.
    if (asks_for_multirun(own, i) ||
        (key.starts_with("hydra") && (contains(key, "launcher") || contains(key, "sweep"))))
      continue;
    if (!key.empty() && is_hydra_sweep(override_value(word))) {
      sweep += fmt::format("\n      {}: {}", parameter_for(key),
                           respell_hydra_sweep(scalar_node(override_value(word), origin)));
      word = fmt::format("{}={{{{{}}}}}", word.substr(0, word.find('=')), parameter_for(key));
    }
    command.items.push_back(scalar_node(word, origin));
  }
  throw BadInput(
      origin.locate("this is a Hydra multirun, of which a trial would measure only the first job. ") +
      (sweep.empty() ? "Leave that out, and put any values to try under a stage's 'sweep':"
                     : "Let trawl sweep the values instead, with this in a sweep file:") +
      fmt::format("\n\nworkload:\n  command: {}", command.as_yaml()) +
      (sweep.empty() ? "" : "\nstages:\n  - sweep:" + sweep));
}

}  // namespace

void refuse_other_runs(const Strings& command, const Origin& origin) {
  const Strings own = without_wrappers(command);
  if (own.empty()) return;
  if (is_one_of(program_name(own[0]), kJobSubmitters)) {
    throw BadInput(
        origin.locate(fmt::format("{} would submit a real job in every trial. Give trawl the job script "
                                  "itself, as in 'trawl run job.sh', or "
                                  "name it under 'workload.script'",
                                  program_name(own[0]))));
  }
  const std::vector<Strings> scripted = commands_of_shell(own);
  try {
    for (const Strings& inner : scripted) refuse_other_runs(inner, origin);
  } catch (const BadInput& error) {
    if (scripted.size() == 1) throw;
    throw BadInput(fmt::format("{}\n\nThe other commands of {} go under the workload's 'setup' and 'cwd'.",
                               error.what(), own[0]));
  }
  refuse_multirun(command, command.size() - own.size(), origin);
}

}  // namespace trawl::spec
