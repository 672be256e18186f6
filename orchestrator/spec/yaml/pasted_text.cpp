#include "orchestrator/spec/yaml/pasted_text.h"

#include <fmt/format.h>

namespace trawl::spec {
namespace {

const std::map<std::string, const char*> kUnseenCharacters = {
    {"\u00a0", "a no-break space here; replace it with an ordinary space"},
    {"\u202f", "a narrow no-break space here; replace it with an ordinary space"},
    {"\u2009", "a thin space here; replace it with an ordinary space"},
    {"\u3000", "a wide space here; replace it with an ordinary space"},
    {"\u200b", "a zero-width space here; remove it"},
    {"\u2060", "an invisible word joiner here; remove it"},
    {"\u00ad", "an invisible soft hyphen here; remove it"},
    {"\ufeff", "an invisible byte order mark here; remove it"}};
const Strings kCurlyQuotes = {"“", "”", "‘", "’", "„", "«"};
const Strings kDashes = {"\u2010", "\u2011", "\u2012", "\u2013", "\u2014", "\u2212"};
const Strings kKeysOfFreeText = {"name", "params", "sweep", "exclude", "metrics"};

std::optional<std::string> look_alike_at(std::string_view before, std::string_view rest) {
  for (const auto& [character, description] : kUnseenCharacters) {
    if (rest.starts_with(character)) return fmt::format("there is {}", description);
  }
  const bool starts_word = before.empty() || contains(" \t=([,", before.substr(before.size() - 1));
  for (const auto& quote : kCurlyQuotes) {
    if (starts_word && rest.starts_with(quote))
      return fmt::format("{} is a curly quote, which is kept as text; use \" or '", quote);
  }
  const bool starts_line = before.find_first_not_of(' ') == std::string_view::npos;
  if (starts_line && rest.starts_with("• ")) return "• is a bullet; a list's items start with -";
  for (const auto& dash : kDashes) {
    if (rest.starts_with(dash) && (starts_line || !before.ends_with(' ') || !rest.starts_with(dash + ' ')))
      return fmt::format("{} is a typographic dash, not a hyphen; use - or --", dash);
  }
  return std::nullopt;
}

bool is_shell_comment(const std::string& line) {
  return trim(line).starts_with('#') && !line.starts_with("#SBATCH") && !line.starts_with("#PBS");
}

}  // namespace

std::optional<LookAlike> find_look_alike(std::string_view line) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (static_cast<unsigned char>(line[i]) < 0x80) continue;
    if (const auto cause = look_alike_at(line.substr(0, i), line.substr(i))) return LookAlike{i, *cause};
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
