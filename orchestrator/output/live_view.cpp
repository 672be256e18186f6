#include "orchestrator/output/live_view.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/os/subprocess.h"
#include "common/text/text.h"
#include "orchestrator/output/colour.h"

namespace trawl::output {
namespace {

// Rows and columns.
std::pair<std::size_t, std::size_t> window_size() {
  winsize window{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row < 3 || window.ws_col < 2)
    return {24, 80};
  return {window.ws_row, window.ws_col};
}

// Here and not by the terminal, so that the number of lines is known.
Strings wrap_lines(const std::string& text, std::size_t width) {
  Strings lines(1);
  std::size_t column = 0;
  bool is_colour_code = false;
  for (const char byte : text) {
    is_colour_code = is_colour_code || byte == '\x1b';
    const bool starts_letter = !is_colour_code && starts_character(byte);
    is_colour_code = is_colour_code && byte != 'm';
    if (byte == '\n' || (starts_letter && column == width)) {
      lines.emplace_back();
      column = 0;
    }
    if (byte == '\n') continue;
    lines.back() += byte;
    column += starts_letter ? 1 : 0;
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

}  // namespace

bool LiveView::is_possible() { return is_terminal(stdout); }

void LiveView::draw(const std::string& text, bool is_last) {
  const auto window = window_size();
  // A terminal may move its lines about when it is resized.
  std::string frame = lines_drawn_ == 0         ? ""
                      : window == window_drawn_ ? fmt::format("\r\x1b[{}A", lines_drawn_)
                                                : "\x1b[H";
  if (is_last) {
    frame += "\x1b[J" + text;
  } else {
    Strings lines = wrap_lines(text, window.second - 1);
    if (lines.size() >= window.first) {
      const std::size_t left_out = lines.size() - (window.first - 2);
      lines.resize(window.first - 2);
      // Painting it also ends a colour whose own end was left out.
      lines.push_back(
          painted(fmt::format("({} more lines; 'trawl status' shows them)", left_out), Tone::kStrong));
    }
    // With the terminal's own wrapping off, letters of double width cannot add a line.
    frame += fmt::format("\x1b[?7l{}\x1b[K\n\x1b[J\x1b[?7h", join(lines, "\x1b[K\n"));
    lines_drawn_ = lines.size();
    window_drawn_ = window;
  }
  fmt::print("{}", frame);
  std::fflush(stdout);
}

}  // namespace trawl::output
