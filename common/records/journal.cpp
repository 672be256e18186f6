#include "common/records/journal.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "common/records/stored_json.h"
#include "common/text/text.h"

namespace trawl {
namespace {

constexpr std::size_t kPrefixLength = 9;
constexpr std::int64_t kChunkBytes = 1 << 20;

std::optional<Json> parse_line(std::string_view line) {
  if (line.size() <= kPrefixLength) return std::nullopt;
  const std::string_view text = line.substr(kPrefixLength);
  if (!line.starts_with(digest_of(text) + ' ')) return std::nullopt;
  return parse_stored_object(text);
}

// The record of the format is not offered.
bool offer(const Json& record, const fs::path& path, const std::function<bool(const Json&)>& take) {
  if (!record.contains("type")) throw CorruptData("it is not a JSON object with a type");
  if (record["type"].get_ref<const std::string&>() != "journal") return take(record);
  if (record.at("format").get<double>() > kJournalFormat)
    throw Failure(fmt::format("{} was written by a newer trawl; use that version", path.string()));
  return true;
}

CorruptData damaged_record(const fs::path& path, std::int64_t offset, std::string_view cause) {
  return CorruptData{
      fmt::format("{} is damaged at byte {}, where trawl wrote no such record ({}); restore the file",
                  path.string(), offset, cause)};
}

}  // namespace

JournalWriter::JournalWriter(const fs::path& path) : file_(path, O_WRONLY | O_CREAT | O_APPEND) {
  if (file_.size() == 0) append({{"type", "journal"}, {"format", kJournalFormat}});
}

void JournalWriter::append(const Json& record) {
  const std::string text = dump(record);
  unwritten_ += digest_of(text) + ' ' + text + '\n';
  unsynced_ = true;
}

void JournalWriter::flush() { file_.write(unwritten_); }

void JournalWriter::sync() {
  if (!unsynced_) return;
  flush();
  file_.sync();
  unsynced_ = false;
}

std::int64_t read_journal(const fs::path& path, std::int64_t from, std::int64_t to,
                          const std::function<bool(const Json&)>& take) {
  const File file(path, O_RDONLY);
  std::string buffer;
  while (true) {
    const std::int64_t position = from + std::ssize(buffer);
    const std::string chunk = file.read(position, std::min(kChunkBytes, to - position));
    if (chunk.empty()) return from;
    buffer += chunk;
    std::string_view rest = buffer;
    for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      const auto record = parse_line(rest.substr(0, end));
      if (!record) return from;
      try {
        if (!offer(*record, path, take)) return from;
      } catch (const Json::exception& error) {
        throw damaged_record(path, from, cause_of(error));
      } catch (const CorruptData& damage) {
        throw damaged_record(path, from, damage.what());
      }
      from += static_cast<std::int64_t>(end) + 1;
      rest.remove_prefix(end + 1);
    }
    buffer.erase(0, buffer.size() - rest.size());
  }
}

void read_journal(const fs::path& path, const std::function<void(const Json&)>& visit) {
  read_journal(path, 0, std::numeric_limits<std::int64_t>::max(), [&](const Json& record) {
    visit(record);
    return true;
  });
}

std::int64_t end_of_whole_records(const fs::path& path, std::int64_t from, std::optional<std::int64_t> to) {
  return read_journal(path, from, to.value_or(std::numeric_limits<std::int64_t>::max()),
                      [](const Json&) { return true; });
}

}  // namespace trawl
