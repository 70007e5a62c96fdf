#pragma once
// What a run on several NICs says on stderr, and how it judges each NIC.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/arguments.hpp"
#include "bench/verdict.hpp"
#include "rails/concurrent_runs.hpp"

namespace verbench::tools {

class nic_report {
 public:
  /// Both must outlive this object. Notices go to `args.opts.on_notice`.
  nic_report(const benchmark_arguments& args, std::vector<nic_run>& nics)
      : args_(args), nics_(nics) {}

  /// Call this when all NICs are connected.
  void begin();

  /// Call this with each row of the sum.
  void add(const row& sum);

  /// Throws if a NIC missed a limit, and records that in its `problem`.
  void check();

  /// What the counters of each NIC say about a RoCE fabric.
  void explain_fabric() const;

 private:
  struct tally {
    limit_checker limits;
    double best_of_round = 0;  ///< In bytes per second.
    double lowest_share = 1;   ///< Of its siblings' bandwidth, in any round.
    bool was_called_slow = false;
  };

  void notice(const std::string& text) const { args_.opts.on_notice(text); }
  void show_row(const row& sum) const;
  void explain_sum(const row& sum);
  void note_what_has_no_balance() const;
  [[nodiscard]] bool last_rows_are_comparable() const;
  void compare_siblings();
  void check_one(std::size_t index) const;

  const benchmark_arguments& args_;
  std::vector<nic_run>& nics_;
  std::vector<rail> rails_;
  std::vector<tally> tallies_;
  bool explained_sum_ = false;
  bool has_comparable_row_ = false;
};

}  // namespace verbench::tools
