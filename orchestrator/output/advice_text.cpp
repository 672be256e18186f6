#include "orchestrator/output/advice_text.h"

#include <fmt/format.h>

#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

constexpr std::size_t kAdviceWidth = 100;

// Later lines are indented as far as the lead reaches.
std::string paragraph(const std::string& lead, const Json& text) {
  std::string lines, line = lead;
  for (const auto& word : split(text_cell(text), ' ')) {
    if (line.size() > lead.size() && line.size() + word.size() >= kAdviceWidth)
      lines += std::exchange(line, std::string(lead.size(), ' ')) + "\n";
    line += (line.size() > lead.size() ? " " : "") + word;
  }
  return lines + line + "\n";
}

std::string lines_to_paste(const char* heading, const Json& lines) {
  std::string text = lines.empty() ? "" : fmt::format("\n{}\n", heading);
  // Not indented, since a scheduler reads its lines only from the first column.
  for (const Json& line : lines) text += text_cell(line) + "\n";
  return text;
}

}  // namespace

std::string describe_advice(const Json& advice) {
  std::string text =
      fmt::format("Advice from {} ({})\n", text_cell(advice["sweep"]), text_cell(advice["sweep_id"]));
  for (const Json& warning : advice["warnings"]) text += paragraph("Note: ", warning);
  int number = 0;
  for (const Json& answer : advice["answers"]) {
    text += fmt::format("\n{}. {}\n", ++number, text_cell(answer["question"])) +
            paragraph("   ", answer["summary"]);
    for (const Json& evidence : answer["evidence"]) text += paragraph("   - ", evidence);
    if (!answer["next_step"].is_null()) text += paragraph("   Next: ", answer["next_step"]);
  }
  const Json& request = advice["request"];
  if (request.is_null()) return text;
  text += "\n" + paragraph("", fmt::format("Use {} on {}, with {}. {}", text_cell(request["gpu"]),
                                           text_cell(request["cluster"]),
                                           counted(request["resources"]["cpus"], "CPU") +
                                               (request["resources"]["nodes"] > 1 ||
                                                        request["resources"]["ranks_per_node"] > 1
                                                    ? " a rank"
                                                    : ""),
                                           text_cell(request["text"])));
  return text + lines_to_paste("Ask for:", request["directives"]) +
         lines_to_paste("Set:", request["overrides"]) + lines_to_paste("Run:", request["command"]);
}

}  // namespace trawl::output
