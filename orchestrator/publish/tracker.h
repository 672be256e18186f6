// A place that runs are published to.
//
// trawl keeps no list of what it has sent: it asks the tracker what it holds, and sends the difference. So a
// publication can be cut short at any point, or be made from another copy of the store.
#pragma once

#include "orchestrator/publish/run.h"

namespace trawl::publish {

// A run that a tracker holds.
struct Copy {
  // The tracker's own name for it.
  std::string handle;
  std::int64_t result = 0;
  // Empty until the last of it has arrived.
  std::string digest;
};

using Copies = std::vector<Copy>;

struct Links {
  std::string runs;
  std::optional<std::string> report;
};

// Making one checks its settings and throws BadInput, but touches nothing.
class Tracker {
 public:
  virtual ~Tracker() = default;

  virtual void open() {}
  virtual Copies copies_of(const Run& run) = 0;
  virtual void remove(const Copy& copy) = 0;
  // Completes `begun` if there is one.
  virtual void write(const Run& run, const Copy* begun) = 0;
  virtual Links finish() = 0;
};

struct Tally {
  std::int64_t added = 0;
  std::int64_t updated = 0;
  std::int64_t unchanged = 0;

  std::int64_t total() const { return added + updated + unchanged; }
  TRAWL_JSON(Tally, added, updated, unchanged)
};

// Leaves the tracker with one whole copy of the run.
void bring_up_to_date(Tracker& tracker, const Run& run, Tally& tally);

}  // namespace trawl::publish
