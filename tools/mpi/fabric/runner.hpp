#pragma once
// Runs flows so that they do not compete with each other.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "mpi/fabric/cluster.hpp"
#include "mpi/fabric/layout.hpp"

namespace verbench::tools::mpi::fabric {

class runner {
 public:
  /// `members` may change during a run: a rank that stops answering gets a `problem`.
  runner(std::span<const member> members, const layout& places, std::uint32_t cores_per_end,
         measure_function measure);

  [[nodiscard]] bool can_run(rank one) const { return members_[one].problem.empty(); }
  [[nodiscard]] bool can_run(flow pair) const { return can_run(pair.from) && can_run(pair.to); }
  [[nodiscard]] const member& member_of(rank one) const { return members_[one]; }

  /// Whether a batch may have more ends on a host than that has cores for.
  enum class cores : std::uint8_t { own, shared };

  /// Splits flows into batches in which no two share a port. Each is a list of indices.
  [[nodiscard]] std::vector<std::vector<std::size_t>> make_batches(std::span<const flow> flows,
                                                                   cores use = cores::own) const;

  [[nodiscard]] std::vector<run_result> at_once(std::span<const flow> flows) const {
    return measure_(flows);
  }
  [[nodiscard]] std::vector<run_result> in_batches(std::span<const flow> flows) const;
  [[nodiscard]] std::optional<double> alone(flow pair) const {
    return figure_of(at_once({&pair, 1}).front());
  }

 private:
  std::span<const member> members_;
  const layout& places_;
  measure_function measure_;
  std::vector<std::uint32_t> ends_on_host_;  ///< How many flow ends each host has cores for.
};

std::vector<flow> flows_at(std::span<const std::size_t> indices, std::span<const flow> flows);

}  // namespace verbench::tools::mpi::fabric
