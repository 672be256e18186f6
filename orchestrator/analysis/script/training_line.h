// Putting settings into the line of a script that trains.
#pragma once

#include "orchestrator/store/trials.h"

namespace trawl::analysis {

// A flag of the program's that the reporter has seen to set a loader setting.
struct SettingFlag {
  // Its spellings. The first is the one to write.
  Strings names;
  // It is a NAME=VALUE of Hydra's, and not an option.
  bool is_override = false;
  // The trial's command had it.
  bool given = false;

  TRAWL_JSON(SettingFlag, names, is_override, given)
};

// What a trial's provenance says of how its program was started. Any of it may be missing.
struct TrainingFacts {
  std::optional<int> training_line;
  Strings training_command;
  // The name of its file or module.
  std::string program;
  std::map<std::string, SettingFlag> setting_flags;

  static TrainingFacts of(const store::Trial& trial);

  TRAWL_JSON(TrainingFacts, training_line, training_command, program, setting_flags)
};

struct ScriptWithSettings {
  std::string text;
  // The script's own.
  Strings arguments;
  // What the user should know of the changes, as sentences.
  Strings notes;
};

struct SettingsToApply {
  // Those that `trawl exec` can apply.
  Json params = Json::object();
  Json env = Json::object();
  // How a job finds trawl.
  std::string trawl = "trawl";
  // Whether to say, above the line, what to write in Python in place of `trawl exec`.
  bool with_comment = true;
};

// Throws Failure if there is something to change, and the line that trains cannot be found.
ScriptWithSettings apply_settings(ScriptWithSettings script, const SettingsToApply& settings,
                                  const TrainingFacts& facts);

}  // namespace trawl::analysis
