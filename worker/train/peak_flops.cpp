#include "worker/train/peak_flops.h"

#include <array>

namespace trawl::worker {
namespace {

// In TFLOP/s, without sparsity. Where a card has bf16, it is as fast as fp16.
struct CardPeaks {
  std::string_view name_part;
  double fp32;
  double tf32;
  double half;
};

// The PCIe and NVL versions of the V100, H100 and H200 are slower, and must not match.
constexpr std::array<CardPeaks, 9> kCardPeaks = {{{"P100-SXM", 10.6, 0, 21.2},
                                                  {"V100-SXM", 15.7, 0, 125},
                                                  {"Quadro RTX 8000", 16.3, 0, 130.5},
                                                  {"RTX A6000", 38.7, 77.4, 154.8},
                                                  {"A100-", 19.5, 156, 312},
                                                  {"A100 ", 19.5, 156, 312},
                                                  {"L40S", 91.6, 183, 362},
                                                  {"H100 80GB HBM3", 67, 494.5, 989},
                                                  {"NVIDIA H200", 67, 494.5, 989}}};

}  // namespace

std::optional<double> peak_flops(std::string_view gpu_name, std::string_view precision) {
  const auto name_has = [&](std::string_view part) { return gpu_name.find(part) != std::string_view::npos; };
  if (name_has("MIG") || name_has("NVL")) return std::nullopt;
  for (const CardPeaks& card : kCardPeaks) {
    if (!name_has(card.name_part)) continue;
    const double peak = precision == "fp32" ? card.fp32 : precision == "tf32" ? card.tf32 : card.half;
    if (peak > 0) return peak * 1e12;
  }
  return std::nullopt;
}

}  // namespace trawl::worker
