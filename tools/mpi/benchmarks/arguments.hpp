#pragma once
// The parsed command line of the OSU and IMB tests.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mpi/benchmarks/catalogue.hpp"

namespace verbench::tools::mpi::benchmarks {

inline constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20;
/// MPI counts are of type int.
inline constexpr std::uint64_t max_count = std::numeric_limits<int>::max();

/// A periodic grid, unless `edges` are given.
struct neighbourhood {
  int dimensions = 1;
  int radius = 1;
  std::vector<std::pair<int, int>> edges{};  ///< From a source to a destination.
};

/// How IMB tests choose the number of repetitions.
struct repetition_rule {
  std::uint64_t max = 1000;
  std::uint64_t volume_bytes = 40 * mebibyte;
  std::uint64_t max_non_aggregate = 100;
  double seconds_per_size = 10;
  bool fixed = false;  ///< -iter_policy off: ignore the volume and time limits.
};

enum class groups : std::uint8_t { one, show_worst, show_each };

struct arguments {
  std::string help;  ///< If set, print it and run nothing.
  std::vector<const test_info*> tests;

  bool validate = false;
  std::filesystem::path json;
  std::chrono::seconds timeout{60};

  std::uint64_t min_bytes = 1;
  std::optional<std::uint64_t> max_bytes;
  std::vector<std::uint64_t> listed_sizes;  ///< -msglen. Replaces the range above.
  bool zero_size = false;
  std::uint64_t memory_bytes = 512 * mebibyte;
  std::vector<element> types{element::character};
  std::optional<element> reduction_type;
  std::optional<int> window;
  int root = 0;
  bool rotate_root = false;
  bool barrier_between = true;

  // OSU only.
  std::optional<std::uint64_t> iterations;
  std::optional<std::uint64_t> warmup;
  bool full_statistics = false;
  std::vector<unsigned> per_mille;  ///< The percentiles to show.
  bool buffer_per_message = false;
  std::optional<int> pairs;
  bool sweep_window = false;
  bool show_rate = true;
  std::optional<window_kind> window_creation;
  std::optional<sync_call> sync;
  bool in_place = false;
  int test_calls = 0;
  std::pair<int, int> children{2, 2};  ///< Forked by the sender, and by the receiver.
  benchmarks::neighbourhood neighbourhood;

  // IMB only.
  repetition_rule repetitions;
  bool warm_up = true;
  std::optional<int> min_ranks;
  benchmarks::groups groups = groups::one;
  std::optional<std::pair<int, int>> map;  ///< Rows and columns.
  std::uint64_t cache_bytes = 0;
  std::uint64_t cache_line_bytes = 64;
  std::filesystem::path folder;
};

/// `argv` starts with the name of the test or suite. Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::mpi::benchmarks
