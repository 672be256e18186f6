#include "orchestrator/output/colour.h"

#include <fmt/color.h>
#include <unistd.h>

#include <array>

#include "common/os/subprocess.h"
#include "common/text/text.h"

namespace trawl::output {

bool is_terminal(std::FILE* stream) {
  return ::isatty(::fileno(stream)) != 0 && environment_variable("TERM") != "dumb";
}

std::string painted(std::string_view text, Tone tone, std::FILE* stream) {
  if (tone == Tone::kPlain || !is_terminal(stream) || !environment_variable("NO_COLOR").value_or("").empty())
    return std::string(text);
  // The terminal's own colours, which suit its background.
  using Colour = fmt::terminal_color;
  const std::array<fmt::text_style, 5> styles = {fmt::text_style{}, fmt::emphasis::bold,
                                                 fmt::fg(Colour::green), fmt::fg(Colour::yellow),
                                                 fmt::fg(Colour::red)};
  return fmt::format(styles.at(static_cast<std::size_t>(tone)), "{}", text);
}

Tone tone_of_state(std::string_view state) {
  const std::string word(state.substr(0, state.find(" (")));
  if (is_one_of(word, Strings{"done", "completed"})) return Tone::kGood;
  if (is_one_of(word, Strings{"running", "queued", "paused", "preempted", "needs login"}))
    return Tone::kWarning;
  if (is_one_of(word, Strings{"failed", "oom", "timeout", "rejected", "lost", "node_failure"}))
    return Tone::kBad;
  return Tone::kPlain;
}

}  // namespace trawl::output
