// LibTorch's profiler, for files that do not include LibTorch.
#pragma once

#include <memory>
#include <string>

namespace trawl::worker::kineto {

// In this order, on the thread that trains, as often as wanted. Preparing turns the tracing on, and what it
// records before the start is dropped.
void prepare(bool on_gpu);
void start(bool on_gpu);
void stop_and_save(const std::string& path, bool on_gpu);

// Opens a named span in the trace, which lasts as long as the result.
std::shared_ptr<void> open_span(const std::string& name);

}  // namespace trawl::worker::kineto
