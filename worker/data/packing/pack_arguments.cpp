#include "worker/data/packing/pack_arguments.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <thread>

#include "common/error.h"

namespace trawl::worker::data {
namespace {

int usable_cpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0) return CPU_COUNT(&cpus);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

int option_number(const std::string& option, const std::string& text, std::int64_t least, std::int64_t most) {
  int number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  if (end == text.data() + text.size() && number >= least && number <= most) return number;
  throw BadInput(option + " is '" + text + "'; it must be a whole number from " + std::to_string(least) +
                 " to " + std::to_string(most));
}

}  // namespace

PackArguments parse_pack_arguments(const std::vector<std::string>& words) {
  PackArguments arguments;
  arguments.options.threads = usable_cpus();
  std::vector<std::string> paths;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const std::string option = word.substr(0, word.find('='));
    const auto value = [&] {
      if (option != word) return word.substr(option.size() + 1);
      if (++at == words.size()) throw BadInput(option + " needs a value");
      return words[at];
    };
    if (word == "--help" || word == "-h") return {.help = true};
    if (!word.starts_with('-')) {
      paths.push_back(word);
    } else if (word == "--json") {
      arguments.json = true;
    } else if (option == "--size") {
      arguments.options.size =
          option_number(option, value(), builtin::kImageSize.least, builtin::kImageSize.most);
    } else if (option == "--threads") {
      arguments.options.threads = option_number(option, value(), 1, builtin::kNumWorkers.most);
    } else if (option == "--on-corrupt") {
      const std::string policy = value();
      if (policy != "skip" && policy != "fail")
        throw BadInput("--on-corrupt is '" + policy + "'; it must be skip or fail");
      arguments.corruption_is_fatal = policy == "fail";
    } else {
      throw BadInput("unknown option '" + word + "'; see trawl-worker pack --help");
    }
  }
  if (paths.size() != 2) throw BadInput("pack takes a SOURCE and an OUTPUT; see trawl-worker pack --help");
  arguments.source = paths[0];
  arguments.output = paths[1];
  return arguments;
}

}  // namespace trawl::worker::data
