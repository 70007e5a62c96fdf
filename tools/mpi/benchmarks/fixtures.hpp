#pragma once
// Temporary folders and child processes that some tests need.

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "mpi/benchmarks/arguments.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi::benchmarks {

/// A new folder inside -folder, so that the user's own files are never touched.
class temp_folder {
 public:
  /// Collective. Only IMB-IO tests get a folder.
  temp_folder(world& ranks, const arguments& args);
  temp_folder(const temp_folder&) = delete;
  temp_folder& operator=(const temp_folder&) = delete;
  ~temp_folder() { remove(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Every rank removes the whole folder, because the others may be killed first.
  void remove() const noexcept;

 private:
  std::filesystem::path path_;
};

/// Forked processes that only sleep, and do not outlive this one.
class sleeping_children {
 public:
  explicit sleeping_children(int count);
  sleeping_children(const sleeping_children&) = delete;
  sleeping_children& operator=(const sleeping_children&) = delete;
  ~sleeping_children();

 private:
  std::vector<pid_t> ids_;
};

}  // namespace verbench::tools::mpi::benchmarks
