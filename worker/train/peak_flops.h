#pragma once

#include <optional>
#include <string_view>

namespace trawl::worker {

// The maker's dense peak in FLOP/s, by the name that the driver gives the card. Nothing for a card that is
// not listed, or for a slice of one.
std::optional<double> peak_flops(std::string_view gpu_name, std::string_view precision);

}  // namespace trawl::worker
