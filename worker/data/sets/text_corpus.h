// Turns text files into one run of bytes.
#pragma once

#include <cstdint>
#include <string>

#include "worker/data/loading/corruption.h"

namespace trawl::worker::data {

// Every trial reads all of the text into memory as it starts.
inline constexpr std::uint64_t kMostTextBytes = std::uint64_t{1} << 31;

// `path` is a file or a folder of them. Each line of plain text, and the text of each JSON Lines record, ends
// in one line feed. A file's byte order mark is dropped.
std::string read_text_corpus(const std::string& path, CorruptionLog& corruption,
                             std::uint64_t most_bytes = kMostTextBytes);

}  // namespace trawl::worker::data
