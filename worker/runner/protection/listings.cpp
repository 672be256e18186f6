#include "worker/runner/protection/listings.h"

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

namespace trawl::protection {
namespace {

constexpr int kDescriptorArgument = 0, kBufferArgument = 1, kSizeArgument = 2;

// The older call, which glibc used until 2.28, has the type at the record's end instead of before the name.
std::string as_record(const ListedName& listed, bool is_old_call) {
  constexpr std::size_t kAlignment = alignof(dirent64);
  const std::size_t size =
      (offsetof(dirent64, d_name) + listed.name.size() + kAlignment) / kAlignment * kAlignment;
  const dirent64 head{.d_ino = listed.inode, .d_off = 1, .d_reclen = static_cast<unsigned short>(size)};
  std::string record(reinterpret_cast<const char*>(&head), offsetof(dirent64, d_type));
  if (!is_old_call) record += static_cast<char>(listed.type);
  record += listed.name;
  record.resize(size);
  if (is_old_call) record.back() = static_cast<char>(listed.type);
  return record;
}

}  // namespace

void Listings::answer(Call& call, const View& view) {
  const int descriptor = call.integer(kDescriptorArgument);
  const std::string path = view.path_of(descriptor);
  if (!view.has_changes_in(path)) return;
  const Entry folder = view.find(path);
  if (!folder.is_folder()) return;
  const std::pair key(call.thread().process, descriptor);
  const bool is_at_start = view.position_of(descriptor) == 0;
  if (is_at_start) {
    const std::vector<ListedName> names = view.list(folder);
    listings_[key] = {folder.path, {names.begin(), names.end()}};
  }
  const auto listing = listings_.find(key);
  // The kernel began this listing before the folder's first change, and may as well finish it.
  if (listing == listings_.end() || listing->second.folder != folder.path) return;

  std::string records;
  auto& left = listing->second.left;
  for (; !left.empty(); left.pop_front()) {
    const std::string record = as_record(left.front(), call.number() != SYS_getdents64);
    if (records.size() + record.size() > static_cast<unsigned>(call.integer(kSizeArgument))) break;
    records += record;
  }
  if (records.empty() && !left.empty()) fail_with(EINVAL);
  call.write(kBufferArgument, records);
  if (!is_at_start) return call.answer(std::ssize(records));
  // The descriptor's position is what tells a listing that goes on from one that starts again.
  call.set_argument(1, 1);
  call.set_argument(2, SEEK_SET);
  call.answer_after(SYS_lseek, std::ssize(records));
}

}  // namespace trawl::protection
