#pragma once
// Temporary folders and child processes that some tests need.

#include <sys/prctl.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "mpi/benchmarks/arguments.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi::benchmarks {

/// A new folder inside -folder, so that the user's own files are never touched.
class temp_folder {
 public:
  /// Collective. Only IMB-IO tests get a folder.
  temp_folder(world& ranks, const arguments& args) {
    const std::filesystem::path& parent = args.folder;
    if (parent.empty()) return;
    std::string path = std::filesystem::absolute(parent / "verbench-io-XXXXXX");
    std::optional<error> problem;
    if (ranks.rank() == 0 && ::mkdtemp(path.data()) == nullptr) {
      const std::string reason = detail::describe_errno(errno);
      problem.emplace(failure::bad_usage,
                      fmt::format("IMB-IO cannot write in '{}': {}", parent.string(), reason),
                      "name a writable folder with -folder");
    }
    ranks.throw_if_any_failed(problem);

    constexpr int unique_letters = 6;
    MPI_Bcast(&path[path.size() - unique_letters], unique_letters, MPI_CHAR, 0, MPI_COMM_WORLD);
    path_ = path;
    const auto is_solo = [](const test_info* each) { return each->peers == peers::alone; };
    const bool only_rank_0_works =
        args.groups == groups::one && std::ranges::all_of(args.tests, is_solo);
    if (!only_rank_0_works && ::access(path.c_str(), W_OK) != 0) {
      problem.emplace(failure::bad_usage,
                      fmt::format("'{}' is not the folder that rank 0 sees", parent.string()),
                      "name one that all ranks share with -folder");
    }
    try {
      ranks.throw_if_any_failed(problem);
    } catch (const reported_error&) {
      remove();
      throw;
    }
  }

  temp_folder(const temp_folder&) = delete;
  temp_folder& operator=(const temp_folder&) = delete;
  ~temp_folder() { remove(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Every rank removes the whole folder, because the others may be killed first.
  void remove() const noexcept {
    // Retry, because other ranks may be creating or removing files at the same time.
    constexpr int attempts = 20;
    std::error_code problem;
    for (int i = 0; i < attempts && !path_.empty(); ++i) {
      std::filesystem::remove_all(path_, problem);
      if (!problem) return;
    }
  }

 private:
  std::filesystem::path path_;
};

/// Forked processes that only sleep, and do not outlive this one.
class sleeping_children {
 public:
  explicit sleeping_children(int count) {
    const pid_t parent = ::getpid();
    for (int i = 0; i < count; ++i) {
      const pid_t child = ::fork();
      if (child < 0) detail::fail_to("fork");
      if (child == 0) {
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (::getppid() == parent) ::pause();
        std::_Exit(0);
      }
      ids_.push_back(child);
    }
  }

  sleeping_children(const sleeping_children&) = delete;
  sleeping_children& operator=(const sleeping_children&) = delete;

  ~sleeping_children() {
    for (const pid_t child : ids_) {
      ::kill(child, SIGKILL);
      ::waitpid(child, nullptr, 0);
    }
  }

 private:
  std::vector<pid_t> ids_;
};

}  // namespace verbench::tools::mpi::benchmarks
