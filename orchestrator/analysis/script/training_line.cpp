#include "orchestrator/analysis/script/training_line.h"

#include <fmt/format.h>

#include <boost/regex.hpp>

#include "common/error.h"
#include "orchestrator/analysis/script/exec_settings.h"
#include "orchestrator/analysis/script/shell_commands.h"

namespace trawl::analysis {
namespace {

const Strings kPythonLaunchers = {"torchrun", "accelerate", "deepspeed", "horovodrun"};
const Strings kProjectRunners = {"uv", "poetry", "pixi", "pdm"};
const Strings kContainerPrograms = {"apptainer", "singularity", "docker", "podman", "shifter"};
const Strings kLeadingKeywords = {"if",    "then", "else", "elif", "do",   "while",
                                  "until", "!",    "{",    "time", "exec", "eval"};

std::string base_name(const std::string& word) { return word.substr(word.rfind('/') + 1); }

bool starts_python(const std::string& word) {
  static const boost::regex python(R"(python[\d.]*|\$\{?\w*(?i:py)\w*\}?)");
  return boost::regex_match(base_name(word), python) || is_one_of(base_name(word), kPythonLaunchers);
}

bool is_container(const std::string& word) { return is_one_of(base_name(word), kContainerPrograms); }

Strings texts_of(const ShellCommand& command) {
  Strings texts;
  for (const ShellWord& word : command.words) texts.push_back(word.text);
  return texts;
}

// Of the program that the shell starts, after keywords and assignments.
std::size_t first_position(const Strings& words) {
  std::size_t at = 0;
  while (at + 1 < words.size() &&
         (is_one_of(words[at], kLeadingKeywords) || !assigned_variable(words[at]).empty() ||
          (at > 0 && words[at].starts_with('-'))))
    ++at;
  return at;
}

// Where a flag's value is among the words.
struct ValuePlace {
  std::size_t word = 0;
  std::size_t from = 0;
};

std::vector<ValuePlace> places_of(const SettingFlag& flag, const Strings& words, std::size_t first) {
  std::vector<ValuePlace> places;
  for (std::size_t i = first; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::size_t sign = word.find('='), start = flag.is_override ? word.find_first_not_of('+') : 0;
    if (sign != std::string::npos && is_one_of(word.substr(start, sign - start), flag.names)) {
      places.push_back({i, sign + 1});
    } else if (flag.is_override) {
      continue;
    } else if (is_one_of(word, flag.names)) {
      if (i + 1 < words.size()) places.push_back({++i, 0});
    } else if (word.size() > 2 && is_one_of(word.substr(0, 2), flag.names) &&
               (word[2] == '$' || to_number(word.substr(2)))) {
      places.push_back({i, 2});
    }
  }
  return places;
}

struct TrainingCommand {
  ShellCommand command;
  Strings words;
  // Of the Python program among them, if it is named there.
  std::optional<std::size_t> program;
};

class SettingsWriter {
 public:
  SettingsWriter(ScriptWithSettings script, const TrainingFacts& facts)
      : script_(std::move(script)), facts_(facts) {}

  ScriptWithSettings apply(const SettingsToApply& settings) {
    Json by_exec = Json::object();
    for (const auto& [name, value] : settings.params.items()) {
      const auto flag = facts_.setting_flags.find(name);
      if (flag == facts_.setting_flags.end() || !set_flag(flag->second, plain_text(value)))
        by_exec[name] = value;
    }
    Strings above;
    for (const auto& [name, value] : settings.env.items()) {
      if (!set_variable(name, plain_text(value)))
        above.push_back("export " + name + "=" + shell_line({plain_text(value)}));
    }
    if (!by_exec.empty()) {
      if (settings.with_comment) std::ranges::copy(exec_comment(by_exec), std::back_inserter(above));
      note_overridden_flags(by_exec);
      add_exec(by_exec, settings.trawl);
    }
    if (!above.empty()) add_lines(above);
    return script_;
  }

 private:
  std::optional<std::size_t> program_in(const Strings& words, bool is_on_its_line) const {
    const std::size_t first = first_position(words);
    if (is_one_of(words[first], Strings{"echo", "printf"})) return std::nullopt;
    bool follows_python = false;
    for (std::size_t i = first; i < words.size(); ++i) {
      const std::string name = base_name(words[i]);
      const bool is_module = i > 0 && words[i - 1] == "-m" && !name.starts_with("torch.distributed");
      const bool is_named =
          facts_.program.empty() ? name.ends_with(".py") || is_module : name == facts_.program;
      if (is_named && !contains(words[i], " ") && assigned_variable(words[i]).empty() &&
          (follows_python || is_on_its_line || i == first ||
           (words[i].starts_with("./") && words[first] != "cp")))
        return i;
      follows_python = follows_python || starts_python(words[i]) || is_one_of(name, kProjectRunners);
    }
    return std::nullopt;
  }

  TrainingCommand find_training() const {
    // By how well each fits what the trial saw.
    std::multimap<std::tuple<bool, bool, std::ptrdiff_t>, TrainingCommand, std::greater<>> found;
    for (const ShellCommand& command : shell_commands(script_.text)) {
      const Strings words = texts_of(command);
      const bool is_on_its_line =
          facts_.training_line >= command.first_line && facts_.training_line <= command.last_line;
      const auto program = program_in(words, is_on_its_line && command.variable.empty());
      const bool may_train =
          is_on_its_line && command.variable.empty() && command.around.empty() &&
          !is_one_of(words[first_position(words)], Strings{"cd", "echo", "tee", "exit", "export", "source"});
      if (!program && !may_train) continue;
      // Another run of the same program differs in its plain arguments.
      const auto strange =
          std::count_if(words.begin() + static_cast<std::ptrdiff_t>(program.value_or(words.size() - 1)) + 1,
                        words.end(), [&](const std::string& word) {
                          return !contains(word, "$") && !is_one_of(word, facts_.training_command) &&
                                 !is_one_of(word, written_);
                        });
      const bool is_in_use = is_on_its_line || !facts_.training_line || !command.variable.empty();
      found.emplace(
          std::tuple(program && is_in_use, is_on_its_line, facts_.training_command.empty() ? 0 : -strange),
          TrainingCommand{command, words, program});
    }
    if (found.empty()) throw Failure("trawl cannot find the line of the script that starts the training");
    if (const auto second = std::next(found.begin());
        second != found.end() && second->first == found.begin()->first) {
      throw Failure(fmt::format(
          "trawl cannot tell whether the training is started on line {} or on line {} of the script",
          found.begin()->second.command.first_line, second->second.command.first_line));
    }
    return found.begin()->second;
  }

  void replace_in(const ShellCommand& command, const std::vector<ValuePlace>& places,
                  const std::string& value) {
    // From the last, so that the others stay where they are.
    for (auto place = places.rbegin(); place != places.rend(); ++place) {
      const ShellWord& word = command.words[place->word];
      written_.push_back(word.text.substr(0, place->from) + value);
      script_.text = replace_value(script_.text, word, place->from, value);
    }
  }

  // Returns whether it stood in a variable that the training's line uses.
  bool set_flag_in_variables(const SettingFlag& flag, const std::string& value,
                             const TrainingCommand& training) {
    bool is_set = false;
    const std::vector<ShellCommand> commands = shell_commands(script_.text);
    for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
      if (command->variable.empty() || command->last_line >= training.command.first_line ||
          !boost::regex_search(join(training.words, " "),
                               boost::regex(R"(\$\{?)" + command->variable + R"(\b)")))
        continue;
      const auto places = places_of(flag, texts_of(*command), 0);
      replace_in(*command, places, value);
      is_set = is_set || !places.empty();
    }
    return is_set;
  }

  bool set_flag(const SettingFlag& flag, const std::string& value) {
    const TrainingCommand training = find_training();
    if (!training.program || flag.names.empty()) return false;
    const Strings& words = training.words;
    const auto takes_arguments = [](const std::string& word) {
      return contains(word, "$@") || contains(word, "$*") || contains(word, "${@");
    };
    const auto on_line = places_of(flag, words, *training.program + 1);
    const auto in_arguments = std::ranges::any_of(words, takes_arguments)
                                  ? places_of(flag, script_.arguments, 0)
                                  : std::vector<ValuePlace>{};
    for (const ValuePlace& place : in_arguments)
      script_.arguments[place.word].replace(place.from, std::string::npos, value);
    replace_in(training.command, on_line, value);
    if (set_flag_in_variables(flag, value, training) || !on_line.empty() || !in_arguments.empty())
      return true;

    // The last of an option counts, and Hydra wants its overrides side by side.
    std::size_t last = words.size() - 1;
    if (!flag.given && last > *training.program && takes_arguments(words[last])) --last;
    for (std::size_t i = *training.program + 1; flag.is_override && !flag.given && i < words.size(); ++i) {
      if (!words[i].starts_with('-') && contains(words[i], "=")) last = i;
    }
    written_.push_back(flag.names[0] + "=" + value);
    script_.text = insert_after(script_.text, training.command.words[last], {written_.back()});
    return true;
  }

  // Where the script already gives it to the training.
  bool set_variable(const std::string& name, const std::string& value) {
    const TrainingCommand training = find_training();
    std::optional<ShellWord> last;
    for (const ShellCommand& command : shell_commands(script_.text)) {
      const bool is_export =
          command.words[0].text == "export" && command.line_begin < training.command.line_begin;
      if (!is_export && command.line_begin != training.command.line_begin) continue;
      for (const ShellWord& word : command.words) {
        if (assigned_variable(word.text) == name && !contains(word.text, " ")) last = word;
      }
    }
    if (last) script_.text = replace_value(script_.text, *last, name.size() + 1, value);
    return last.has_value();
  }

  // As near to Python as it can be, since what comes between may set PYTHONPATH. A container may lack trawl.
  void add_exec(const Json& settings, const std::string& trawl) {
    TrainingCommand training = find_training();
    if (std::ranges::any_of(training.command.around, is_container)) {
      for (const ShellCommand& outer : shell_commands(script_.text)) {
        if (outer.line_begin == training.command.line_begin &&
            std::ranges::any_of(texts_of(outer), is_container))
          training = {outer, texts_of(outer)};
      }
    }
    const Strings& words = training.words;
    std::size_t place = first_position(words);
    for (std::size_t i = place; i < training.program.value_or(words.size()); ++i) {
      const bool is_value = i > 0 && words[i - 1].starts_with('-') && !contains(words[i - 1], "=");
      if (is_value || (!starts_python(words[i]) && !is_container(words[i]))) continue;
      place = i;
      break;
    }
    if (std::ranges::any_of(words, is_container))
      script_.notes.emplace_back(
          "The container must see ~/.cache/trawl and the job's variables, or 'trawl exec' has no effect.");
    Strings call = {trawl, "exec"};
    for (const auto& [name, value] : settings.items()) call.push_back(name + "=" + plain_text(value));
    call.emplace_back("--");
    script_.text = insert_before(script_.text, training.command.words[place], call);
  }

  // A name is no proof that a flag sets the loader, so it is left as it was measured.
  void note_overridden_flags(const Json& by_exec) {
    Strings words = find_training().words;
    std::ranges::copy(script_.arguments, std::back_inserter(words));
    for (const auto& [name, hint] : {std::pair(kBatchSize, "batch"), std::pair(kNumWorkers, "workers")}) {
      for (const auto& word : words) {
        const std::string flag = word.substr(0, word.find('='));
        if (!by_exec.contains(name) || !contains(lower_case(flag), hint) ||
            (flag == word && !flag.starts_with('-')))
          continue;
        script_.notes.push_back(
            fmt::format("The training loader gets {}={} from 'trawl exec', whatever {} says.", name,
                        plain_text(by_exec[name]), flag));
      }
    }
  }

  void add_lines(const Strings& lines) {
    const std::size_t begin = find_training().command.line_begin;
    const std::string indent =
        script_.text.substr(begin, script_.text.find_first_not_of(" \t", begin) - begin);
    script_.text.insert(begin, indent + join(lines, "\n" + indent) + "\n");
  }

  ScriptWithSettings script_;
  const TrainingFacts& facts_;
  // Words that were changed or added, and so are not in the trial's command.
  Strings written_;
};

}  // namespace

TrainingFacts TrainingFacts::of(const store::Trial& trial) {
  try {
    return trial.provenance.is_object() ? trial.provenance.get<TrainingFacts>() : TrainingFacts{};
  } catch (const Json::exception&) {
    // A program may write its own provenance.
    return {};
  }
}

ScriptWithSettings apply_settings(ScriptWithSettings script, const SettingsToApply& settings,
                                  const TrainingFacts& facts) {
  return SettingsWriter(std::move(script), facts).apply(settings);
}

}  // namespace trawl::analysis
