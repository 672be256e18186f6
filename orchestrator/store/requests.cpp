#include "orchestrator/store/requests.h"

#include <fmt/format.h>

namespace trawl::store {
namespace {

fs::path cancel_file(const SweepFolder& folder) { return folder.requests() / "cancel"; }
fs::path cancelled_gpus_folder(const SweepFolder& folder) { return folder.requests() / "cancelled-gpus"; }

fs::path retry_file(const SweepFolder& folder, std::size_t index) {
  return folder.requests() / fmt::format("retry-{}", index + 1);
}

}  // namespace

Requests read_requests(const SweepFolder& folder) {
  Requests requests;
  if (fs::exists(cancel_file(folder)))
    requests.cancel = to_number(read_file(cancel_file(folder))).value_or(0);
  while (fs::exists(retry_file(folder, requests.retries.size())))
    requests.retries.push_back(read_file(retry_file(folder, requests.retries.size())));
  if (fs::exists(cancelled_gpus_folder(folder))) {
    for (const auto& entry : fs::directory_iterator(cancelled_gpus_folder(folder)))
      requests.cancelled_gpus.push_back(entry.path().filename());
    std::ranges::sort(requests.cancelled_gpus);
  }
  return requests;
}

void request_retry(const SweepFolder& folder, const std::string& scope) {
  while (!create_once(retry_file(folder, read_requests(folder).retries.size()), scope)) {
  }
}

void write_requests(const SweepFolder& folder, const Requests& requests) {
  const Requests present = read_requests(folder);
  if (requests.cancel && !present.cancel)
    create_once(cancel_file(folder), fmt::format("{:.3f}", *requests.cancel));
  for (std::size_t i = present.retries.size(); i < requests.retries.size(); ++i)
    create_once(retry_file(folder, i), requests.retries[i]);
  for (const auto& gpu : requests.cancelled_gpus)
    fs::create_directories(cancelled_gpus_folder(folder) / fs::path(gpu).filename());
}

}  // namespace trawl::store
