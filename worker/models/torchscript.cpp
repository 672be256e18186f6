#include "worker/models/torchscript.h"

#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include <filesystem>
#include <set>
#include <stdexcept>
#include <string>

#include "worker/base/first_line.h"

namespace trawl::worker {
namespace {

// Models with extra outputs, such as Inception and Hugging Face's, put their scores first or call them
// logits.
at::Tensor scores_in(const c10::IValue& output) {
  if (output.isTensor()) return output.toTensor();
  if (output.isTuple() && !output.toTupleRef().elements().empty()) {
    return scores_in(output.toTupleRef().elements()[0]);
  }
  if (output.isList() && !output.toListRef().empty()) return scores_in(output.toListRef()[0]);
  if (output.isGenericDict() && output.toGenericDict().contains("logits")) {
    return scores_in(output.toGenericDict().at("logits"));
  }
  throw std::runtime_error("it returns " + output.tagKind() + ", where a tensor of scores is needed");
}

// The interpreter prints its whole traceback, and the cause last.
std::string cause_of(const std::exception& error) {
  const std::string text = error.what();
  const std::size_t mark = text.rfind("Error: ");
  if (mark == std::string::npos || text.find("TorchScript") > mark) return first_line_of(error);
  const std::size_t start = text.rfind('\n', mark) + 1;
  return text.substr(start, text.find('\n', start) - start);
}

class ScriptedModel : public Model {
 public:
  ScriptedModel(const std::string& path, c10::Device device)
      : path_(path), module_(torch::jit::load(path, device)) {
    // Tied weights appear once for each use.
    std::set<const void*> seen;
    for (const at::Tensor& parameter : module_.parameters()) {
      if (!seen.insert(parameter.unsafeGetTensorImpl()).second) continue;
      register_parameter("parameter" + std::to_string(seen.size()), parameter, parameter.requires_grad());
    }
    // Its optimiser would pause to recompile, and has its own idea of autocast. Without it, the model runs
    // the operators that eager PyTorch would.
    torch::jit::setGraphExecutorOptimize(false);
  }

  void train(bool on) override {
    module_.train(on);
    // A traced model keeps the mode that it was traced in, so the export script makes a second trace.
    method_ = !on && module_.find_method("infer") ? "infer" : "forward";
  }

  at::Tensor forward(const at::Tensor& inputs) override {
    try {
      return scores_in(module_.get_method(method_)({inputs}));
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      throw std::runtime_error("the model " + path_ + " fails on a batch of " + c10::str(inputs.sizes()) +
                               ": " + cause_of(error));
    }
  }

  // Low enough for models that normalise nothing.
  double learning_rate() const override { return 0.001; }

 private:
  std::string path_;
  torch::jit::Module module_;
  std::string method_ = "forward";
};

}  // namespace

std::shared_ptr<Model> load_torchscript(const std::string& path, c10::Device device) {
  if (!std::filesystem::is_regular_file(path)) {
    throw std::runtime_error("the model " + path + " is not a file on this node");
  }
  try {
    return std::make_shared<ScriptedModel>(path, device);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error(
        "cannot load " + path + " as TorchScript (" + first_line_of(error) +
        "); write it with worker/export_model.py, from a PyTorch no newer than the worker's, " +
        "and not with torch.save");
  }
}

}  // namespace trawl::worker
