#include "worker/runner/startup/starter.h"

#include <fmt/format.h>

#include "common/os/clock.h"

namespace trawl::runner {

std::optional<TrialEnded> Starter::run(const TrialSetting& setting) {
  return setting.work.is_script ? run_script(setting) : warm_.run(setting);
}

std::optional<TrialEnded> Starter::run_script(const TrialSetting& setting) {
  for (bool is_own_setup = false;;) {
    if (script_.must_set_up_for(setting)) {
      warm_.forget();
      const TrialSetting first = script_.setting_to_set_up(setting);
      const double began = wall_time();
      auto result = warm_.run(first, [&](TrialEnded& ended) {
        const auto training_began = script_.conclude(first, ended);
        if (!training_began) return;
        setup_seconds_ = std::max(0.0, *training_began - began);
        if (const auto startup = figure_in(ended.measurements, "startup_s"))
          ended.measurements["startup_s"] = std::max(0.0, *startup - *setup_seconds_);
      });
      if (!result || !script_.has_found_training()) return result;
      is_own_setup = true;
    }
    const TrialSetting trial = script_.setting_to_train(setting);
    auto result = warm_.run(trial);
    if (!result) return result;
    const auto line = script_.line_that_differs();
    if (!line) {
      script_.conclude(trial, *result);
      return result;
    }
    std::string note = fmt::format(
        "trawl: line {} uses a value that differs in this trial, so the set-up runs again\n", *line);
    setting.log.write(note);
    warm_.forget();
    script_.discard(is_own_setup);
  }
}

}  // namespace trawl::runner
