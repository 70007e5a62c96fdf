#pragma once
// Slurm's topology.conf: which hosts are on which leaf switch, and which switches are above those.

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "mpi/fabric/text_file.hpp"

namespace verbench::tools::mpi::fabric {

inline constexpr std::size_t max_switches = 65'536;

/// The hosts of a job that are on the same leaf switch. In a rail-optimised fabric it stands for
/// one switch for each rail.
struct leaf {
  std::string name;
  /// Each switch that it can reach by going up, with the number of steps. Its own is 0 steps away.
  std::map<std::uint32_t, std::uint32_t> steps_to;
};

/// The part of the file that concerns one job.
struct switch_tree {
  std::vector<std::string> switch_names;
  std::vector<leaf> leaves;
  std::map<std::string, std::uint32_t> leaf_of_host;  ///< By the job's names for its hosts.
  bool has_blocks = false;
};

class topology {
 public:
  /// Throws a usage `error` that names the line and the cause.
  explicit topology(text_file file);

  /// Throws a usage `error` if the file lacks one of the hosts. `node_names` is empty, or has
  /// Slurm's name for each host, which is tried first.
  [[nodiscard]] switch_tree tree_of(std::span<const std::string> hosts,
                                    std::span<const std::string> node_names = {}) const;

 private:
  struct switch_entry {
    std::string name;
    std::size_t line = 0;
    std::vector<std::string> children{};
    std::vector<std::uint32_t> parents{};
  };

  void add_line(const text_file::line& line);
  void link_switches();
  void reject_cycles() const;
  [[nodiscard]] leaf leaf_from(const std::set<std::uint32_t>& own) const;

  text_file file_;
  bool has_blocks_ = false;
  std::vector<switch_entry> switches_;
  std::map<std::string, std::uint32_t> switch_named_;
  std::map<std::string, std::set<std::uint32_t>> switches_of_host_;  ///< Names are in lower case.
};

}  // namespace verbench::tools::mpi::fabric
