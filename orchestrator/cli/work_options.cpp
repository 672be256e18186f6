#include "orchestrator/cli/work_options.h"

#include <fmt/format.h>

#include "common/error.h"

namespace trawl::cli {
namespace {

std::optional<double> work_option(const Arguments& arguments, const char* option) {
  constexpr double kMostWork = 1e18;
  auto text = arguments.value(option);
  if (!text) return std::nullopt;
  std::erase(*text, '_');
  const auto amount = to_number(*text);
  if (!(amount > 0 && amount <= kMostWork))
    throw BadInput(fmt::format(
        "trawl: --{} takes a number above 0 and up to 1e18, such as 90 or 1e8, not '{}'", option, *text));
  return amount;
}

}  // namespace

std::optional<Work> given_work(const Arguments& arguments) {
  const Work work{work_option(arguments, "samples"), work_option(arguments, "epochs")};
  if (work.samples && work.epochs) throw BadInput("trawl: give either --samples or --epochs");
  return work.samples || work.epochs ? std::optional(work) : std::nullopt;
}

}  // namespace trawl::cli
