// Decides where a write goes, and makes it so that the user's files stay as they are.
#pragma once

#include "worker/runner/protection/view.h"

namespace trawl::protection {

// Its functions throw what errors.h lists. Those that return a path leave the rest to the thread's own call.
class Overlay {
 public:
  Overlay(Changes& changes, const Policy& policy, const View& view)
      : changes_(changes), policy_(policy), view_(view) {}

  // Whether changes to it are really made.
  bool is_writable(const Entry& entry) const;
  bool is_in_cache(const Entry& entry) const;

  // Where to make what does not exist yet.
  std::string to_create(const Entry& entry, bool is_link = false);
  // Where to write to a file that exists.
  std::string to_write(const Entry& entry, bool keeps_content);
  // Where to set permissions or times. Nothing if the call is only to seem to work.
  std::optional<std::string> to_set_attributes(const Entry& entry, bool makes_executable);
  // Where to make a file with no name.
  std::string to_hold_unnamed_file(const Entry& folder);

  // These three are for what is not writable, and do all the work.
  void remove(const Entry& entry, bool as_folder);
  void rename(const Entry& from, const Entry& to);
  void hard_link(const Entry& from, const Entry& to);

  // Makes the trial see `source` at that path, unless that is writable.
  bool substitute(const std::string& path, const fs::path& source, fs::file_time_type modified);
  // The same without a copy. With no `real`, the trial sees nothing there.
  void lay_over(const std::string& path, const std::string& real);

 private:
  void check_permission(const std::optional<std::string>& real) const;
  // Returns the path of its copy, whose folder then exists.
  std::string make_room(const Entry& entry, bool redirects = false);
  std::string copy_up(const Entry& entry, bool keeps_content);
  void forget(const Entry& entry);
  bool is_made_by_trial(const Entry& entry) const;
  void move_to_writable(const Entry& from, const Entry& to);
  void move_from_writable(const Entry& from, const Entry& to);

  Changes& changes_;
  const Policy& policy_;
  const View& view_;
};

}  // namespace trawl::protection
