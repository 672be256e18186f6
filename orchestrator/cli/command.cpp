#include "orchestrator/cli/command.h"

#include <fmt/format.h>

#include <boost/program_options.hpp>
#include <iostream>

#include "common/error.h"
#include "common/os/subprocess.h"
#include "orchestrator/output/colour.h"
#include "orchestrator/spec/script/script_file.h"
#include "orchestrator/spec/yaml/pasted_text.h"

namespace trawl::cli {
namespace {

namespace options = boost::program_options;

constexpr unsigned kHelpWidth = 100;

options::options_description describe_options(const CommandSpec& command) {
  options::options_description description("Options", kHelpWidth);
  for (const Option& option : options_of(command)) {
    if (option.value == nullptr) {
      description.add_options()(option.name, option.help);
    } else {
      description.add_options()(option.name, options::value<std::string>()->value_name(option.value),
                                option.help);
    }
  }
  return description;
}

// If the first argument is a job script, takes it out of `words`, with all after it but trawl's own options.
Strings take_script(const options::options_description& description, Strings& words) {
  Strings own, script;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto* option =
        word->starts_with("--") ? description.find_nothrow(split(*word, '=')[0].substr(2), false) : nullptr;
    if (option != nullptr) {
      own.push_back(*word);
      if (option->semantic()->max_tokens() > 0 && !contains(*word, "=") && word + 1 != words.end())
        own.push_back(*++word);
    } else if (!script.empty() || spec::is_job_script(*word)) {
      script.push_back(*word);
    } else {
      return {};
    }
  }
  words = own;
  return script;
}

Arguments parse(const options::options_description& description, Strings words, const CommandSpec& command) {
  const auto divider = command.takes_program ? std::ranges::find(words, "--") : words.end();
  Strings program(divider == words.end() ? divider : divider + 1, words.end());
  words.erase(divider, words.end());
  Strings script = command.takes_script ? take_script(description, words) : Strings{};
  if (!script.empty()) {
    script.insert(script.end(), program.begin(), program.end());
  } else if (command.takes_script) {
    script = spec::script_in_command(program).value_or(Strings{});
  }
  // Abbreviations would stop working whenever an option is added.
  const int style = options::command_line_style::unix_style ^ options::command_line_style::allow_guessing;
  Strings positional;
  std::map<std::string, Strings> given;
  try {
    for (const auto& option :
         options::command_line_parser(words).options(description).style(style).run().options) {
      (option.position_key >= 0 ? positional : given[option.string_key])
          .push_back(option.value.empty() ? "" : option.value[0]);
    }
  } catch (const options::unknown_option& error) {
    Strings known;
    for (const auto& option : description.options()) known.push_back("--" + option->long_name());
    const std::string name = split(error.get_option_name(), '=')[0];
    throw BadInput(fmt::format("trawl: unknown option '{}'; {}", name, suggest(name, known)));
  } catch (const options::error& error) {
    throw BadInput(fmt::format("trawl: {}", error.what()));
  }
  return {positional, given, script.empty() ? program : script, !script.empty()};
}

}  // namespace

std::vector<CommandGroup> command_groups() {
  return {{"Start here", {run_command(), status_command(), advise_command(), report_command()}},
          {"Prepare a sweep",
           {plan_command(), doctor_command(), init_command(), site_command(), build_worker_command()}},
          {"Run and steer",
           {submit_command(), logs_command(), cancel_command(), resume_command(), retry_command(),
            advance_command(), login_command(), exec_command()}},
          {"Look at results",
           {list_command(), best_command(), waits_command(), profile_command(), compare_command(),
            history_command()}},
          {"Share and keep results",
           {export_command(), import_command(), publish_command(), share_command(), rebuild_command()}},
          {"Set up your shell and editor", {completion_command(), schema_command()}},
          {nullptr,
           {complete_command(), controller_command(), remote_call_command(), mirror_command(),
            refresh_waits_command()}}};
}

std::vector<CommandSpec> all_commands() {
  std::vector<CommandSpec> all;
  for (CommandGroup& group : command_groups()) std::ranges::move(group.commands, std::back_inserter(all));
  return all;
}

std::vector<Option> options_of(const CommandSpec& command) {
  std::vector<Option> all = command.options;
  all.push_back({"store", "DIR", "the store; by default $TRAWL_STORE, or the nearest .trawl folder"});
  all.push_back({"help,h", nullptr, "print this help"});
  return all;
}

Strings with_command_first(Strings words) {
  if (words.empty()) return words;
  const std::ptrdiff_t leading = words[0] == "--store" ? 2 : words[0].starts_with("--store=") ? 1 : 0;
  if (leading < std::ssize(words))
    std::rotate(words.begin(), words.begin() + leading, words.begin() + leading + 1);
  return words;
}

int invoke(const CommandSpec& command, const Strings& words) {
  const auto description = describe_options(command);
  const Arguments arguments = parse(description, words, command);
  std::string usage = fmt::format("trawl {} {} [options]", command.name, command.positional);
  const bool repeats_last = std::string_view(command.positional).ends_with("...]");
  if (command.takes_script)
    usage += fmt::format("\n   or: trawl {} JOB.sh [ARGUMENT...] [options]", command.name);
  if (repeats_last) {
    usage += " -- PROGRAM [ARGUMENT...]";
  } else if (command.takes_program) {
    usage += fmt::format("\n   or: trawl {} [options] -- PROGRAM [ARGUMENT...]", command.name);
  }
  if (arguments.has("help")) {
    std::cout << output::painted("Usage:", output::Tone::kStrong) << " " << usage << "\n\n"
              << command.details << "\n\n"
              << description;
    return kSuccess;
  }
  Strings expected = split(command.positional, ' ');
  // A program stands in for what is required.
  std::erase_if(expected, [&](const std::string& word) {
    return word.empty() || (!arguments.program().empty() && !word.starts_with('['));
  });
  const auto required =
      std::ranges::count_if(expected, [](const std::string& word) { return !word.starts_with('['); });
  if (std::ssize(arguments.positional()) < required ||
      (!repeats_last && arguments.positional().size() > expected.size())) {
    for (const auto& word : arguments.positional()) {
      if (const auto found = spec::find_look_alike(word))
        throw BadInput(fmt::format("trawl: in '{}', {}", word, found->cause));
    }
    const std::size_t given = arguments.positional().size();
    throw BadInput(fmt::format(
        "trawl: {}; usage: {}",
        given < expected.size() ? expected[given] + " is missing" : "there are too many arguments", usage));
  }
  if (const auto word = arguments.first(); word && contains(expected[0], "|")) {
    const Strings choices = split(expected[0], '|');
    if (!is_one_of(*word, choices))
      throw BadInput(
          fmt::format("trawl: there is no 'trawl {} {}'; {}", command.name, *word, suggest(*word, choices)));
  }
  return command.run(arguments);
}

}  // namespace trawl::cli
