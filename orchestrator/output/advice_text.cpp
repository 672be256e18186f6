#include "orchestrator/output/advice_text.h"

#include <fmt/format.h>

#include "orchestrator/output/colour.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

constexpr std::size_t kAdviceWidth = 100;

// Later lines are indented as far as the lead reaches.
std::string paragraph(const std::string& lead, const std::string& text) {
  std::string lines, line = lead;
  for (const auto& word : split(one_line(text), ' ')) {
    if (line.size() > lead.size() && line.size() + word.size() >= kAdviceWidth)
      lines += std::exchange(line, std::string(lead.size(), ' ')) + "\n";
    line += (line.size() > lead.size() ? " " : "") + word;
  }
  return lines + line + "\n";
}

std::string lines_to_paste(const char* heading, const Strings& lines) {
  std::string text = lines.empty() ? "" : fmt::format("\n{}\n", heading);
  // Not indented, since a scheduler reads its lines only from the first column.
  for (const auto& line : lines) text += one_line(line) + "\n";
  return text;
}

}  // namespace

std::string describe_summary(const analysis::Advice& advice) {
  std::string text;
  for (const auto& line : advice.summary)
    text += painted(one_line(line), text.empty() ? Tone::kStrong : Tone::kPlain) + "\n";
  return text;
}

std::string describe_advice(const analysis::Advice& advice, bool explains, bool has_script) {
  std::string text = describe_summary(advice), notes;
  for (const auto& warning : advice.warnings) {
    if (!is_one_of(warning, advice.summary)) notes += paragraph("Note: ", warning);
  }
  if (!notes.empty()) text += "\n" + notes;
  for (const analysis::Answer& answer : advice.answers) {
    if (answer.verdict == analysis::kCannotTell && !explains) continue;
    text += fmt::format("\n{}\n", painted(answer.question, Tone::kStrong)) + paragraph("   ", answer.summary);
    for (const auto& evidence : explains ? answer.evidence : Strings{}) text += paragraph("   - ", evidence);
    if (answer.next_step) text += paragraph("   Next: ", *answer.next_step);
  }
  if (!advice.request) return text;
  const analysis::Request& request = *advice.request;
  if (!request.notes.empty()) text += "\n" + paragraph("", join(request.notes, " "));
  if (has_script) return text;
  return text + lines_to_paste("Ask for:", request.directives) + lines_to_paste("Set:", request.overrides) +
         lines_to_paste("Run:", request.command ? Strings{*request.command} : Strings{});
}

}  // namespace trawl::output
