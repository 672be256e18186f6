#include "worker/train/flop_counter.h"

#include <ATen/ATen.h>
#include <ATen/record_function.h>

#include <memory>
#include <optional>
#include <string_view>

namespace trawl::worker {
namespace {

// An operator's inputs can be seen only at its start, and its output only at its end.
struct ProductCost {
  double fixed = 0;
  double per_output = 0;
};

using OperatorInputs = c10::ArrayRef<const c10::IValue>;

double elements(const c10::IValue& tensor) { return static_cast<double>(tensor.toTensor().numel()); }
double extent(const c10::IValue& tensor, int axis) {
  return static_cast<double>(tensor.toTensor().size(axis));
}

// Every weight matrix is applied once at every position.
ProductCost recurrent_cost(OperatorInputs inputs) {
  // A packed sequence takes one argument more.
  const std::size_t weights_at = inputs[3].isTensorList() ? 3 : 2;
  double weights = 0;
  for (const at::Tensor& weight : inputs[weights_at].toTensorVector()) {
    if (weight.dim() == 2) weights += static_cast<double>(weight.numel());
  }
  return {.fixed = weights * elements(inputs[0]) / extent(inputs[0], -1)};
}

// In multiply-adds.
std::optional<ProductCost> cost_of(std::string_view name, OperatorInputs inputs) {
  if (name == "aten::linear" || name == "aten::matmul" || name == "aten::mm" || name == "aten::bmm") {
    return ProductCost{.per_output = extent(inputs[0], -1)};
  }
  if (name == "aten::addmm" || name == "aten::baddbmm")
    return ProductCost{.per_output = extent(inputs[1], -1)};
  if (name == "aten::convolution" || name == "aten::_convolution") {
    constexpr std::size_t kIsTransposed = 6;
    const double filter = elements(inputs[1]) / extent(inputs[1], 0);
    if (inputs[kIsTransposed].toBool()) return ProductCost{.fixed = filter * elements(inputs[0])};
    return ProductCost{.per_output = filter};
  }
  // A causal mask is not deducted, as is the custom.
  if (name == "aten::scaled_dot_product_attention") {
    const double keys = extent(inputs[1], -2);
    return ProductCost{.fixed = keys * elements(inputs[0]), .per_output = keys};
  }
  if (name == "aten::lstm" || name == "aten::gru") return recurrent_cost(inputs);
  return std::nullopt;
}

struct CountedOperator : at::ObserverContext {
  explicit CountedOperator(ProductCost its_cost) : cost(its_cost) {}
  ProductCost cost;
};

// The callbacks are plain functions, so they can carry no state.
struct FlopTally {
  double multiply_adds = 0;
  // Operators are built from others, which must not be counted again.
  bool within_counted = false;
};
thread_local FlopTally flop_tally;

std::unique_ptr<at::ObserverContext> on_operator_start(const at::RecordFunction& call) {
  if (flop_tally.within_counted) return nullptr;
  const std::optional<ProductCost> cost = cost_of(call.name(), call.inputs());
  if (!cost) return nullptr;
  flop_tally.within_counted = true;
  return std::make_unique<CountedOperator>(*cost);
}

void on_operator_end(const at::RecordFunction& call, at::ObserverContext* context) {
  if (context == nullptr) return;
  const ProductCost& cost = static_cast<const CountedOperator*>(context)->cost;
  flop_tally.within_counted = false;
  // An operator that threw has no output.
  if (call.outputs().empty()) return;
  flop_tally.multiply_adds += cost.fixed + cost.per_output * elements(call.outputs().front());
}

}  // namespace

double count_flops(const std::function<void()>& work) {
  struct Watch {
    at::CallbackHandle handle;
    ~Watch() { at::removeCallback(handle); }
  };
  flop_tally = {};
  const Watch watch{at::addThreadLocalCallback(at::RecordFunctionCallback(on_operator_start, on_operator_end)
                                                   .needsInputs(true)
                                                   .needsOutputs(true)
                                                   .scopes({at::RecordScope::FUNCTION}))};
  work();
  return 2 * flop_tally.multiply_adds;
}

}  // namespace trawl::worker
