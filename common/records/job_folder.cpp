#include "common/records/job_folder.h"

#include <fcntl.h>
#include <fmt/format.h>

namespace trawl {

fs::path JobFolder::trials_log(int attempt) const { return path_ / fmt::format("trials-{}.log", attempt); }

fs::path JobFolder::journal(int attempt) const {
  return cluster_folder() / "journals" / fmt::format("{}-{}.journal", path_.filename().string(), attempt);
}

fs::path JobFolder::batch_file(int number) const { return path_ / fmt::format("batch-{}.json", number); }

void JobFolder::write_order(const JobOrder& order) const {
  fs::create_directories(path_);
  create_once(path_ / "order.json", dump(Json(order)));
}

JobOrder JobFolder::read_order() const { return Json::parse(read_file(path_ / "order.json")); }

bool JobFolder::add_batch(int number, const Batch& batch) const {
  return create_once(batch_file(number), dump(Json(batch)));
}

bool JobFolder::has_batch(int number) const {
  // Opening the folder makes NFS drop a cached "no such file".
  const File folder(path_, O_RDONLY | O_DIRECTORY);
  return fs::exists(batch_file(number));
}

std::optional<Batch> JobFolder::read_batch(int number) const {
  if (!has_batch(number)) return std::nullopt;
  return Json::parse(read_file(batch_file(number))).get<Batch>();
}

bool JobFolder::claim(const std::string& scheduler_id) const {
  const fs::path file = path_ / "claim";
  return create_once(file, scheduler_id) || read_file(file) == scheduler_id;
}

}  // namespace trawl
