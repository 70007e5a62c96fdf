#pragma once
// Adds up the runs of several NICs. docs/all-nics.md defines the figures.

#include <cstdint>
#include <optional>
#include <span>

#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::tools {

/// One NIC's part of a run on several.
struct nic_run {
  result run;
  std::optional<error> problem{};
};

/// Sets all of `sum` but its rows. Each host's `device` is then a list.
void sum_hosts(std::span<const nic_run> nics, result& sum);

/// The sum of the NICs' latest rows, whose timelines count from one start. The rate is that of all
/// messages over one span of time, and never a sum of rates from different times. `elapsed_ns`,
/// from that start to the end of the last NIC's row, is that span if the data was validated.
row sum_of_last_rows(std::span<const nic_run> nics, std::uint64_t elapsed_ns);

}  // namespace verbench::tools
