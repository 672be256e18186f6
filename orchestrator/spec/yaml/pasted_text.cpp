#include "orchestrator/spec/yaml/pasted_text.h"

#include <fmt/format.h>
#include <boost/regex.hpp>

#include "orchestrator/scheduler/traits/traits.h"

namespace trawl::spec {
namespace {

const Strings kKeysOfFreeText = {"name", "params", "sweep", "exclude", "metrics"};

bool is_shell_comment(const std::string& line) {
  return trim(line).starts_with('#') && scheduler::scheduler_of_directive(line) == nullptr;
}

}  // namespace

std::optional<LookAlike> find_look_alike(std::string_view line) {
  // In UTF-8, what is meant and then what is not: an apostrophe or quote within or after a word, a dash
  // between spaces; U+00A0, U+00AB, U+00AD, U+2000 to U+201F, U+202F, U+2060, a bullet that starts a line,
  // U+2212, U+3000 and U+FEFF.
  static const boost::regex look_alike(
      R"([^\s=(\[,]\xE2\x80[\x98-\x9E]|\S \xE2\x80[\x90-\x94] |)"
      R"(^ *(\xE2\x80\xA2)|(\xC2[\xA0\xAB\xAD]|\xE2\x80[\x80-\x8B\x90-\x9F\xAF]|\xE2\x81\xA0|\xE2\x88\x92|\xE3\x80\x80|\xEF\xBB\xBF))");
  for (boost::cregex_iterator match(line.data(), line.data() + line.size(), look_alike), end; match != end;
       ++match) {
    const auto& found = (*match)[(*match)[1].matched ? 1 : 2];
    if (found.matched)
      return LookAlike{
          static_cast<std::size_t>(found.first - line.data()),
          fmt::format("{} is a word processor's character; retype it as a plain space, quote or hyphen",
                      Json(found.str()).dump(-1, ' ', true))};
  }
  return std::nullopt;
}

void warn_of_look_alikes(const std::string& text, Origin origin, bool whole_file, Diagnostics& diagnostics) {
  for (const auto& line : split(text, '\n')) {
    if (const auto found = find_look_alike(line); found && !is_shell_comment(line)) {
      if (whole_file) origin.column = static_cast<int>(found->offset) + 1;
      diagnostics.warn(origin, fmt::format("in '{}', {}", trim(line), found->cause));
    }
    if (whole_file) ++origin.line;
  }
}

void warn_of_look_alikes(const Node& document, Diagnostics& diagnostics) {
  if (document.quoted) warn_of_look_alikes(document.scalar, document.origin, false, diagnostics);
  for (std::size_t i = 0; i < document.items.size(); ++i) {
    if (!document.is_map() || !is_one_of(document.keys[i].scalar, kKeysOfFreeText))
      warn_of_look_alikes(document.items[i], diagnostics);
  }
}

}  // namespace trawl::spec
