#include "orchestrator/publish/tracker.h"

namespace trawl::publish {

void bring_up_to_date(Tracker& tracker, const Run& run, Tally& tally) {
  const Copies copies = tracker.copies_of(run);
  // The store that a sweep was imported from may have moved on since.
  const auto is_ahead = [&](const Copy& copy) {
    return copy.result > run.result || (copy.result == run.result && !copy.digest.empty());
  };
  if (run.imported && std::ranges::any_of(copies, is_ahead)) {
    ++tally.unchanged;
    return;
  }

  const Copy* kept = nullptr;
  for (const Copy& copy : copies) {
    if (copy.result == run.result && (kept == nullptr || kept->digest.empty())) kept = &copy;
  }
  // Trackers cannot take back a parameter or a point, so a new result needs a new run. The old one goes
  // first, so that there are never two.
  for (const Copy& copy : copies) {
    if (&copy != kept) tracker.remove(copy);
  }
  const bool is_current = kept != nullptr && kept->digest == run.digest();
  if (!is_current) tracker.write(run, kept);
  ++(copies.empty() ? tally.added : is_current && copies.size() == 1 ? tally.unchanged : tally.updated);
}

}  // namespace trawl::publish
