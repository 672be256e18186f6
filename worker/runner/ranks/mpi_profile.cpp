#include "worker/runner/ranks/mpi_profile.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <map>
#include <sstream>

#include "common/error.h"
#include "common/text/text.h"
#include "common/text/units.h"

namespace trawl::runner {
namespace {

constexpr std::string_view kMpiProfilePrefix = "mpi_profile.";
constexpr std::int64_t kLargestMpiProfile = 16 * kMebibyte;
// Products and sums of larger ones could overflow.
constexpr double kLargestMpiFigure = 1e18;

Strings words_of(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

class MpiProfileParser {
 public:
  // Only whole lines count, since a number that is cut short is still a number.
  explicit MpiProfileParser(std::string_view text) : lines_(lines_of(text.substr(0, text.rfind('\n') + 1))) {}

  Communication parse(int rank, int ranks) {
    read_heading(rank, ranks);
    const std::vector<Collective> routines = read_routines();
    Communication profile{.source = "mpitrace", .seconds = figure_after("total communication time")};
    profile.elapsed_s = figure_after("total elapsed time");
    skip_to("Message size distributions:");
    for (const Collective& routine : routines) read_sizes(routine, profile.collectives);
    if (rank == 0) check_summary(ranks);
    return profile;
  }

 private:
  const std::string& next() {
    if (position_ == lines_.size()) throw Failure("is cut off");
    return lines_[position_++];
  }

  const std::string& skip_to(std::string_view start) {
    while (!next().starts_with(start)) {
    }
    return lines_[position_ - 1];
  }

  [[noreturn]] void refuse_line() const {
    throw Failure(
        fmt::format("has a line that mpitrace does not write: {}", lines_[position_ - 1].substr(0, 80)));
  }

  double amount_in(const Strings& words, std::size_t index) const {
    const auto number = index < words.size() ? to_number(words[index]) : std::nullopt;
    if (!number || *number < 0 || *number > kLargestMpiFigure) refuse_line();
    return *number;
  }

  double figure_after(std::string_view label) {
    const std::string& line = skip_to(label);
    return amount_in(words_of(line.substr(line.find('=') + 1)), 0);
  }

  void read_heading(int rank, int ranks) {
    const std::string& heading = next();
    if (!heading.starts_with("Data for MPI rank ")) throw Failure("was not written by mpitrace");
    if (!heading.starts_with(fmt::format("Data for MPI rank {} of {}:", rank, ranks)))
      throw Failure(
          fmt::format("is not of rank {} of {}; it begins '{}'", rank, ranks, heading.substr(0, 80)));
  }

  // Calls, mean bytes and seconds are the last three words.
  Collective row_in(const Strings& words, const std::string& name, std::size_t columns) const {
    if (words.size() != columns) refuse_line();
    const double calls = amount_in(words, columns - 3), size = amount_in(words, columns - 2);
    return {name, size, calls, calls * size, amount_in(words, columns - 1)};
  }

  std::vector<Collective> read_routines() {
    skip_to("MPI Routine");
    next();
    std::vector<Collective> routines;
    for (Strings words; !(words = words_of(next()))[0].starts_with("---");)
      routines.push_back(row_in(words, words[0], 4));
    return routines;
  }

  // A routine that moved no data has no distribution. The mean of one that moved very little is 0.0 too.
  void read_sizes(const Collective& routine, std::vector<Collective>& rows) {
    if (routine.bytes == 0 &&
        (position_ == lines_.size() || !lines_[position_].starts_with(routine.name + " "))) {
      rows.push_back(routine);
      return;
    }
    if (!next().starts_with(routine.name + " ")) refuse_line();
    double calls = 0;
    const auto has_row = [&] {
      return position_ < lines_.size() && std::isdigit(static_cast<unsigned char>(lines_[position_][0])) != 0;
    };
    while (has_row()) calls += rows.emplace_back(row_in(words_of(next()), routine.name, 3)).calls;
    if (calls == routine.calls) return;
    if (position_ == lines_.size() && calls < routine.calls) throw Failure("is cut off");
    throw Failure(fmt::format("counts {} calls of {}, but {} by size", routine.calls, routine.name, calls));
  }

  void check_summary(int ranks) {
    skip_to("taskid");
    for (int rank = 0; rank < ranks; ++rank) {
      if (amount_in(words_of(next()), 0) != rank) refuse_line();
    }
  }

  Strings lines_;
  std::size_t position_ = 0;
};

}  // namespace

Communication parse_mpi_profile(std::string_view text, int rank, int ranks) {
  return MpiProfileParser(text).parse(rank, ranks);
}

std::vector<Communication> read_mpi_profiles(const fs::path& folder, int ranks) {
  // mpi_profile.JOB.RANK, perhaps with a time before the rank.
  std::map<std::string, fs::path> files;
  std::string job;
  std::error_code absent;
  for (const fs::path& path : fs::directory_iterator(folder, absent)) {
    const std::string name = path.filename();
    if (!name.starts_with(kMpiProfilePrefix) || !fs::is_regular_file(path)) continue;
    const std::string own_job = split(name, '.')[1];
    if ((!job.empty() && job != own_job) || !files.emplace(path.extension(), path).second)
      throw Failure("its folder holds the mpi_profile files of more than one MPI run");
    job = own_job;
  }
  if (files.empty())
    throw Failure(
        "mpitrace wrote nothing; it needs a program that uses its MPI library and ends with MPI_Finalize");
  std::vector<Communication> profiles;
  for (int rank = 0; rank < ranks; ++rank) {
    const auto file = files.find(fmt::format(".{}", rank));
    if (file == files.end()) throw Failure(fmt::format("there is no mpi_profile file of rank {}", rank));
    try {
      profiles.push_back(
          parse_mpi_profile(File(file->second, O_RDONLY).read(0, kLargestMpiProfile), rank, ranks));
    } catch (const Failure& failure) {
      throw Failure(fmt::format("{} {}", file->second.filename().string(), failure.what()));
    }
  }
  return profiles;
}

}  // namespace trawl::runner
