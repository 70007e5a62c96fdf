#pragma once
// The file of --pairs. Each line has two ends, and may add a word for the distance between them.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mpi/fabric/cluster.hpp"
#include "mpi/fabric/text_file.hpp"

namespace verbench::tools::mpi::fabric {

inline constexpr std::size_t max_named_distances = 64;

struct listed_pair {
  flow pair;             ///< From the lower rank to the higher.
  std::string distance;  ///< Empty if the line gives none.
};

class pairs_file {
 public:
  /// Throws a usage `error` that names the line and the cause.
  explicit pairs_file(text_file file);

  /// Each pair once. Throws a usage `error` for an end that the job lacks.
  [[nodiscard]] std::vector<listed_pair> pairs_of(std::span<const member> members) const;

 private:
  struct entry {
    std::size_t line = 0;
    std::string from;  ///< HOST, HOST:DEVICE, HOST:DEVICE:PORT or a rank.
    std::string to;
    std::string distance;
  };

  void add_entries(std::size_t line, std::string_view from_list, std::string_view to_list,
                   const std::string& distance);

  text_file file_;
  std::vector<entry> entries_;
};

}  // namespace verbench::tools::mpi::fabric
