#include "worker/data/sets/text_corpus.h"

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <vector>

#include "worker/data/loading/file_listing.h"
#include "worker/data/sets/line_reader.h"

namespace trawl::worker::data {
namespace {

constexpr std::array<std::string_view, 2> kPlainTextExtensions = {"txt", "text"};
// C4 and others call their JSON Lines ".json".
constexpr std::array<std::string_view, 3> kJsonLinesExtensions = {"jsonl", "ndjson", "json"};
// Collections of source code use the second.
constexpr std::array kTextFields = {"text", "content"};

std::string_view without_gz(std::string_view path) {
  return extension_of(path) == "gz" ? path.substr(0, path.rfind('.')) : path;
}

bool is_json_lines(std::string_view path) { return has_extension(without_gz(path), kJsonLinesExtensions); }

std::vector<std::string> find_text_files(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> files = files_below(path);
  std::erase_if(files, [](const std::string& file) {
    return !is_json_lines(file) && !has_extension(without_gz(file), kPlainTextExtensions);
  });
  if (files.empty()) {
    throw std::runtime_error(path +
                             " has no .txt, .text, .jsonl, .ndjson or .json files, gzipped or not; "
                             "rename them, or name one file as the path");
  }
  return files;
}

std::string text_of_record(std::string_view line) {
  nlohmann::json record = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (record.is_discarded()) throw CorruptData("it is not JSON, with one whole record on a line, in UTF-8");
  for (const char* field : kTextFields) {
    const auto found = record.find(field);
    if (found != record.end() && found->is_string()) return std::move(found->get_ref<std::string&>());
  }
  throw CorruptData(R"(it is not an object with a string under "text" or "content")");
}

class CorpusReader {
 public:
  CorpusReader(const std::string& path, CorruptionLog& corruption, std::uint64_t most_bytes)
      : path_(path), corruption_(corruption), most_bytes_(most_bytes) {}

  std::string read() {
    const std::vector<std::string> files = find_text_files(path_);
    std::uint64_t stored_bytes = 0;
    for (const std::string& file : files) {
      std::error_code error;
      const std::uint64_t bytes = std::filesystem::file_size(file, error);
      if (!error) stored_bytes += bytes;
    }
    check_size(stored_bytes);
    text_.reserve(stored_bytes + files.size());
    for (const std::string& file : files) {
      try {
        add_file(file);
      } catch (const CorruptData& error) {
        corruption_.record({file, error.what()});
      }
    }
    return std::move(text_);
  }

 private:
  void add_file(const std::string& file) {
    LineReader lines(file, most_bytes_);
    const bool has_records = is_json_lines(file);
    while (const std::optional<std::string_view> line = lines.next()) {
      if (!has_records) {
        add_line(*line);
      } else if (lines.number() == 1 && line->starts_with('[')) {
        throw CorruptData("it is a JSON array, so convert it to JSON Lines, as `jq -c '.[]'` does");
      } else if (line->find_first_not_of(" \t") != std::string_view::npos) {
        add_record(*line, file, lines.number());
      }
    }
  }

  void add_record(std::string_view line, const std::string& file, std::uint64_t number) {
    try {
      add_line(text_of_record(line));
    } catch (const CorruptData& error) {
      corruption_.record({file + ":" + std::to_string(number), error.what()});
    }
  }

  void add_line(std::string_view line) {
    check_size(text_.size() + line.size());
    text_.append(line).push_back('\n');
  }

  void check_size(std::uint64_t bytes) const {
    if (bytes <= most_bytes_) return;
    throw std::runtime_error(
        path_ + " has more than the limit of " + std::to_string(most_bytes_) +
        " bytes of text, which is held in memory; name one of its files, or a part of it");
  }

  const std::string& path_;
  CorruptionLog& corruption_;
  std::uint64_t most_bytes_;
  std::string text_;
};

}  // namespace

std::string read_text_corpus(const std::string& path, CorruptionLog& corruption, std::uint64_t most_bytes) {
  return CorpusReader(path, corruption, most_bytes).read();
}

}  // namespace trawl::worker::data
