#include "worker/data/packing/pack_command.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "common/error.h"
#include "common/json.h"
#include "worker/data/loading/file_listing.h"
#include "worker/data/packing/pack_arguments.h"
#include "worker/data/sets/image_folder.h"
#include "worker/data/sets/image_shards.h"
#include "worker/data/sets/packed_format.h"

namespace trawl::worker::data {
namespace {

std::atomic<bool> pack_interrupted = false;

// A signal that ended the process would leave a partial file, perhaps of hundreds of gigabytes.
class InterruptGuard {
 public:
  InterruptGuard() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      previous_[i] = std::signal(kSignals[i], [](int) { pack_interrupted = true; });
      // As under nohup.
      if (previous_[i] == SIG_IGN) std::signal(kSignals[i], SIG_IGN);
    }
  }
  ~InterruptGuard() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], previous_[i]);
  }

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  std::array<void (*)(int), kSignals.size()> previous_{};
};

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Redraws one line on a terminal, and adds a line now and then to a log.
class PackProgress {
 public:
  explicit PackProgress(std::uint64_t total) : total_(static_cast<double>(total)) {}
  ~PackProgress() {
    if (terminal_) std::fputs("\r\033[K", stderr);
  }

  void show(double done) {
    const double seconds = seconds_since(start_);
    if (seconds < due_ && done < total_) return;
    due_ = seconds + (terminal_ ? 0.2 : 10);
    std::fprintf(stderr, "%s%.0f of %.0f images (%.0f%%), %.0f a second, %.0f s left%s",
                 terminal_ ? "\r" : "", done, total_, 100 * done / total_, done / seconds,
                 (total_ - done) * seconds / done, terminal_ ? "\033[K" : "\n");
  }

 private:
  double total_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double due_ = 0;
};

// Swapped arguments must not cost a shard.
void refuse_to_overwrite(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error)) return;
  if (!std::filesystem::is_regular_file(path))
    throw BadInput(path + " is not a file; OUTPUT names the file to write");
  std::array<char, kPackMagic.size()> magic{};
  std::ifstream(path, std::ios::binary).read(magic.data(), magic.size());
  if (magic != kPackMagic && !std::filesystem::is_empty(path)) {
    throw BadInput(path + " exists and is not a packed data set; remove it or choose another OUTPUT");
  }
}

std::unique_ptr<ImageSource> open_pack_source(const std::string& path, CorruptionLog& corruption) {
  try {
    const bool has_shards = std::filesystem::is_regular_file(path) || [&] {
      const FolderContents top = list_folder(path);
      // ImageNet's archive often lies beside the class folders that came out of it.
      const std::vector<std::string> files =
          top.folders.empty() ? top.files : files_below(top.folders.front());
      const auto is_image = [](const std::string& file) {
        return classify_image_name(file) != ImageName::kNoImage;
      };
      return std::ranges::none_of(files, is_image) &&
             (std::ranges::any_of(files, is_shard_name) || std::ranges::any_of(top.files, is_shard_name));
    }();
    return has_shards ? open_image_shards(path, corruption) : open_image_folder(path, corruption);
  } catch (const std::runtime_error& error) {
    throw BadInput(error.what());
  }
}

void print_corrupt_items(const CorruptionReport& report) {
  for (const CorruptItem& item : report.named) {
    std::fprintf(stderr, "skipped %s: %s\n", item.name.c_str(), item.cause.c_str());
  }
  if (report.count > report.named.size()) {
    std::fprintf(stderr, "skipped %s more\n", std::to_string(report.count - report.named.size()).c_str());
  }
}

void print_pack_summary(const Json& summary) {
  const auto number = [&](const char* name) { return summary[name].get<double>(); };
  std::printf("Packed %.0f images of %.0f classes into %s (%.1f MB); skipped %.0f corrupt.\n",
              number("images"), number("classes"), summary["path"].get<std::string>().c_str(),
              number("bytes") / 1e6, number("corrupt"));
  std::printf("Preprocessing took %.2f s (%.2f CPU s), %.0f images a second.\n", number("seconds"),
              number("cpu_seconds"), number("images") / number("seconds"));
  const auto phase = [&](const char* name) { return summary["phases"][name].get<double>(); };
  std::printf("Over all threads: read %.2f s, decode %.2f s, resize %.2f s, write %.2f s.\n", phase("read"),
              phase("decode"), phase("resize"), phase("write"));
}

void run_pack(PackArguments arguments) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  refuse_to_overwrite(arguments.output);
  CorruptionLog corruption(arguments.corruption_is_fatal);
  const std::unique_ptr<ImageSource> source = open_pack_source(arguments.source, corruption);
  const PackResult result = [&] {
    const InterruptGuard guard;
    PackProgress progress(source->size());
    arguments.options.on_progress = [&](std::uint64_t done) {
      if (pack_interrupted) throw Failure("interrupted; nothing was written");
      progress.show(static_cast<double>(done));
    };
    return pack_images(*source, corruption, arguments.output, arguments.options);
  }();

  const CorruptionReport report = corruption.report();
  print_corrupt_items(report);
  const auto [read, decode, resize, write] = result.seconds;
  const Json summary = {
      {"path", arguments.output},
      {"images", result.images},
      {"classes", source->classes()},
      {"corrupt", report.count},
      {"bytes", result.bytes},
      {"seconds", seconds_since(start)},
      {"cpu_seconds", static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC},
      {"phases", {{"read", read}, {"decode", decode}, {"resize", resize}, {"write", write}}}};
  if (arguments.json) {
    std::puts(dump(summary).c_str());
  } else {
    print_pack_summary(summary);
  }
}

}  // namespace

int pack_command(const std::vector<std::string>& arguments) {
  try {
    const PackArguments parsed = parse_pack_arguments(arguments);
    if (parsed.help) {
      std::fwrite(kPackUsage.data(), 1, kPackUsage.size(), stdout);
    } else {
      run_pack(parsed);
    }
    return 0;
  } catch (const std::bad_alloc&) {
    std::fputs("trawl-worker pack: out of memory; lower --threads or --size\n", stderr);
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "trawl-worker pack: %s\n", error.what());
    return dynamic_cast<const BadInput*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace trawl::worker::data
