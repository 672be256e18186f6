#include "common/records/job_folder.h"

#include <fcntl.h>
#include <fmt/format.h>

namespace trawl {

fs::path JobFolder::trials_log(int attempt) const { return path_ / fmt::format("trials-{}.log", attempt); }

fs::path JobFolder::journal(int attempt) const {
  return cluster_folder() / "journals" / fmt::format("{}-{}.journal", path_.filename().string(), attempt);
}

fs::path JobFolder::work_file(int number) const { return path_ / fmt::format("batch-{}.json", number); }

void JobFolder::write_order(const JobOrder& order) const {
  fs::create_directories(path_);
  create_once(path_ / "order.json", dump(Json(order)));
}

JobOrder JobFolder::read_order() const { return Json::parse(read_file(path_ / "order.json")); }

bool JobFolder::add_work(int number, const WorkItem& work) const {
  return create_once(work_file(number), dump(Json(work)));
}

bool JobFolder::has_work(int number) const {
  // Opening the folder makes NFS drop a cached "no such file".
  const File folder(path_, O_RDONLY | O_DIRECTORY);
  return fs::exists(work_file(number));
}

std::optional<WorkItem> JobFolder::read_work(int number) const {
  if (!has_work(number)) return std::nullopt;
  return Json::parse(read_file(work_file(number))).get<WorkItem>();
}

bool JobFolder::claim(const std::string& scheduler_id) const {
  const fs::path file = path_ / "claim";
  return create_once(file, scheduler_id) || read_file(file) == scheduler_id;
}

}  // namespace trawl
