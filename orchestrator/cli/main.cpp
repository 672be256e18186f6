#include <fmt/format.h>

#include <iostream>

#include "common/error.h"
#include "common/os/files.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/output/colour.h"

namespace trawl::cli {
namespace {

void print_help(std::FILE* stream) {
  fmt::print(stream,
             "trawl makes your training job faster on your cluster. To begin:\n\n"
             "    trawl run job.sh\n"
             "    trawl advise -o faster.sh\n");
  for (const CommandGroup& group : command_groups()) {
    if (group.title == nullptr) continue;
    fmt::print(stream, "\n{}:\n", output::painted(group.title, output::Tone::kStrong, stream));
    for (const CommandSpec& command : group.commands)
      fmt::print(stream, "  {:<13} {}\n", command.name, command.summary);
  }
  fmt::print(stream,
             "\nA sweep is all the measurements of one 'trawl run'. Commands use the latest, unless you name "
             "another.\n"
             "'trawl COMMAND --help' says more.\n");
}

int dispatch(Strings words) {
  const std::vector<CommandSpec> commands = all_commands();
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};

  if (words.empty() || is_one_of(words[0], Strings{"help", "--help", "-h"})) {
    print_help(words.empty() ? stderr : stdout);
    return words.empty() ? kBadInput : kSuccess;
  }
  if (words[0] == "--version") {
    fmt::print("trawl {}\n", TRAWL_VERSION);
    return kSuccess;
  }
  Strings names;
  for (const CommandSpec& command : commands) {
    if (words[0] == command.name) return invoke(command, {words.begin() + 1, words.end()});
    if (command.summary != nullptr) names.emplace_back(command.name);
  }
  throw BadInput(fmt::format("trawl: unknown command '{}'; {}", words[0], suggest(words[0], names)));
}

}  // namespace
}  // namespace trawl::cli

int main(int argc, char** argv) {
  try {
    const int status = trawl::cli::dispatch(trawl::cli::with_command_first({argv + 1, argv + argc}));
    if (!std::cout.flush() || std::fflush(stdout) != 0) trawl::throw_system_error("write", "the output");
    return status;
  } catch (const trawl::BadInput& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return trawl::cli::kBadInput;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "trawl: %s\n", error.what());
    return trawl::cli::kFailure;
  }
}
