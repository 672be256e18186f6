// The shells' scripts know nothing of the commands: at each Tab they ask 'trawl complete'.
#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>

#include "orchestrator/cli/command.h"
#include "orchestrator/output/formats.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/site/site_files.h"
#include "orchestrator/store/store.h"

namespace trawl::cli {
namespace {

struct Completions {
  // What the shell adds by itself: "files", "folders" or "nothing".
  std::string paths = "nothing";
  // Each with its description, if any.
  std::map<std::string, std::string> words;

  void add(const Strings& plain) {
    for (const auto& word : plain) words.emplace(word, "");
  }
};

// The words between a command's name and the one that is being typed.
struct TypedWords {
  TypedWords(const CommandSpec& command, const Strings& words) {
    for (const auto& word : words) {
      if (awaited) {
        if (std::string_view(awaited->name) == "store") store = word;
        awaited.reset();
      } else if (word.starts_with('-')) {
        awaited = option_with_value(command, word);
      } else {
        ++positional;
      }
    }
  }

  static std::optional<Option> option_with_value(const CommandSpec& command, const std::string& word) {
    for (const Option& option : options_of(command)) {
      const Strings names = split(option.name, ',');
      if (option.value != nullptr && (word == "--" + names[0] || word == "-" + names.back())) return option;
    }
    return std::nullopt;
  }

  // The option whose value comes next.
  std::optional<Option> awaited;
  std::optional<std::string> store;
  std::size_t positional = 0;
};

// From the files, since the database may be locked or far behind.
Strings stored_sweep_names(const std::optional<std::string>& named_store) {
  const store::Store store = store::Store::locate(named_store);
  Strings names;
  for (std::error_code none; const auto& entry : fs::directory_iterator(store.folder() / "sweeps", none)) {
    const store::SweepFolder folder(entry.path());
    if (fs::exists(folder.spec_file())) names.insert(names.end(), {folder.id(), folder.read_spec().name});
  }
  return names;
}

// `value` is what the help calls it.
Completions complete_value(const std::string& value, const TypedWords& typed) {
  Completions found;
  if (is_one_of(value, Strings{"FILE", "SWEEP.yaml", "SOURCE", "SITE", "BEFORE", "AFTER"}))
    found.paths = "files";
  if (value == "DIR") found.paths = "folders";
  if (is_one_of(value, Strings{"SWEEP", "BEFORE", "AFTER"})) found.add(stored_sweep_names(typed.store));
  if (value == "SITE") found.add(spec::known_site_names());
  if (value == "FORMAT") found.add(output::kTableFormats);
  if (contains(value, "|")) found.add(split(value, '|'));
  return found;
}

Completions complete_for(const CommandSpec& command, const Strings& before, const std::string& start) {
  if (is_one_of("--", before)) return {"files"};
  const TypedWords typed(command, before);
  if (typed.awaited) return complete_value(typed.awaited->value, typed);
  const Strings places = split(command.positional, ' ');
  if (!start.starts_with('-') && typed.positional < places.size() && !places[typed.positional].empty())
    return complete_value(boost::trim_copy_if(places[typed.positional], boost::is_any_of("[]")), typed);
  Completions found;
  for (const Option& option : options_of(command))
    found.words["--" + split(option.name, ',')[0]] = option.help;
  return found;
}

Completions complete_words(const Strings& before, const std::string& start) {
  if (before == Strings{"--store"}) return {"folders"};
  Completions found;
  for (const CommandSpec& command : all_commands()) {
    if (command.summary == nullptr) continue;
    if (!before.empty() && before[0] == command.name)
      return complete_for(command, {before.begin() + 1, before.end()}, start);
    if (before.empty() || before[0] == "help" || before[0] == "--store")
      found.words[command.name] = command.summary;
  }
  if (before.empty() && start.starts_with('-')) found.add({"--help", "--store", "--version"});
  return found;
}

// --name=value becomes two words.
Strings without_equals_signs(const Strings& typed) {
  Strings words;
  for (const auto& word : typed) {
    const auto sign = word.starts_with("--") ? word.find('=') : std::string::npos;
    if (sign != std::string::npos) {
      words.insert(words.end(), {word.substr(0, sign), word.substr(sign + 1)});
    } else {
      words.push_back(word);
    }
  }
  return words;
}

int run_complete(const Arguments& arguments) {
  const std::string start = arguments.value("word").value_or("");
  const Completions found =
      complete_words(with_command_first(without_equals_signs(arguments.program())), start);
  fmt::print("{}\n", found.paths);
  for (const auto& [word, description] : found.words) {
    if (word.starts_with(start) && output::one_line(word) == word) fmt::print("{}\t{}\n", word, description);
  }
  return kSuccess;
}

}  // namespace

CommandSpec completion_command() {
  return {"completion",
          "bash|zsh",
          "print a script that completes trawl's commands in your shell",
          "Add a line to ~/.bashrc, or to ~/.zshrc after compinit:\n\n"
          "  eval \"$(trawl completion bash)\"\n"
          "  eval \"$(trawl completion zsh)\"",
          {},
          [](const Arguments& arguments) {
            fmt::print("{}", spec::embedded_file("templates/completion/trawl." + arguments.positional()[0]));
            return kSuccess;
          }};
}

CommandSpec complete_command() {
  return {
      "complete",
      "",
      nullptr,
      "What the shells' completion runs, with the words before the cursor's after --. It prints which paths\n"
      "may come next (files, folders or nothing), then a line for each word that may: it, a tab, and its "
      "use.",
      {{"word", "START", "the start of the word under the cursor"}},
      run_complete,
      true};
}

}  // namespace trawl::cli
