// Text on standard output that is kept up to date.
#pragma once

#include <string>

namespace trawl::output {

class LiveView {
 public:
  // Whether standard output is a terminal that can move its cursor.
  static bool is_possible();

  // Replaces what was drawn last. What does not fit the window is left out, unless this is the last time.
  void draw(const std::string& text, bool is_last);

 private:
  std::size_t lines_drawn_ = 0;
  std::pair<std::size_t, std::size_t> window_drawn_;
};

}  // namespace trawl::output
