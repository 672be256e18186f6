// Sizes, durations and shares as people type and read them. The parsers throw BadInput.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace trawl {

inline constexpr double kMinute = 60;
inline constexpr double kHour = 60 * kMinute;
inline constexpr double kDay = 24 * kHour;
inline constexpr std::int64_t kMebibyte = 1 << 20;
inline constexpr double kGibibyte = 0x1p30;

// "32G", "32GB", "1.5 GiB". All are powers of 1024, as schedulers read them.
std::int64_t parse_bytes(std::string_view text);
// "30m", "1h30m", "2 hours", "30:00", "12:00:00", "1-00:00:00", "1-12". In seconds.
double parse_duration(std::string_view text);
// "2%" or "0.02".
double parse_share(std::string_view text);

std::string format_bytes(std::int64_t bytes);
// The two largest units: "45s", "3m20s", "1d2h".
std::string format_duration(double seconds);
// "HH:MM:SS", rounded up; the hours may pass 24.
std::string format_clock(double seconds);
// "12,345", "67.8", "0.123".
std::string format_figure(double value);

}  // namespace trawl
