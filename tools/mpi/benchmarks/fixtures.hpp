#pragma once
// What some tests set up around their tables.

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "mpi/benchmarks/arguments.hpp"
#include "mpi/world.hpp"

namespace verbench::tools::mpi::benchmarks {

/// A new folder inside the user's, so that no file of theirs is ever touched.
class temp_folder {
 public:
  /// Every rank makes one. Only IO tests have a folder.
  temp_folder(world& ranks, const arguments& args);
  temp_folder(const temp_folder&) = delete;
  temp_folder& operator=(const temp_folder&) = delete;
  ~temp_folder() { remove(); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Any rank may be the only one that gets to do this.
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
