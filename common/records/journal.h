// An append-only file of records with one writer. Journals are the record of a sweep; the database is built
// from them. Each line is eight hex digits of CRC-32, a space and a JSON object with a "type". The first
// gives the format. Reading stops at the first line that is incomplete or fails its checksum, so a writer
// may die, or a reader on another host may look, at any moment.
#pragma once

#include <functional>
#include <optional>

#include "common/json.h"
#include "common/os/files.h"

namespace trawl {

inline constexpr int kJournalFormat = 1;

// A record struct as JSON, with its type and the time.
template <typename Record>
Json make_record(const Record& record, double time) {
  Json json = record;
  json["type"] = Record::kType;
  json["time"] = time;
  return json;
}

class JournalWriter {
 public:
  // An existing journal must end in a whole record, and its earlier writer must be finished with it.
  explicit JournalWriter(const fs::path& path);

  void append(const Json& record);
  // Makes what was appended visible on this host. After a failure, such as a full disk, it can be called
  // again.
  void flush();
  // Makes it durable, and visible on other hosts.
  void sync();

 private:
  File file_;
  std::string unwritten_;
  bool unsynced_ = false;
};

// Offers the whole records between two offsets until `take` returns false. Returns the offset after the last
// one that was taken. Throws Damage for a record that has the right checksum and the wrong content.
std::int64_t read_journal(const fs::path& path, std::int64_t from, std::int64_t to,
                          const std::function<bool(const Json&)>& take);
// Visits them all.
void read_journal(const fs::path& path, const std::function<void(const Json&)>& visit);
// The offset after the last whole record between those two.
std::int64_t end_of_whole_records(const fs::path& path, std::int64_t from = 0,
                                  std::optional<std::int64_t> to = {});

}  // namespace trawl
