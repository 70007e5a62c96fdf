#pragma once
// Counts of a hot loop's instructions, branches and calls.

#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "asm/hot_loop.hpp"
#include "asm/instantiation.hpp"
#include "asm/source_files.hpp"
#include "asm/text.hpp"

namespace verbench::tools::assembly {

/// The inline functions of rdma-core call the provider through a pointer.
inline bool calls_provider(const instruction& step) {
  return step.goes == flow::call && step.target.empty() && contains(step.from.file, "infiniband/");
}

struct counts {
  std::size_t instructions = 0;
  std::size_t innermost = 0;  ///< The instructions in loops that contain no other loop.
  std::size_t branches = 0;
  std::size_t provider_calls = 0;
  std::size_t other_calls = 0;
  std::size_t divisions = 0;

  void add(const function& whole, const cycle& around) {
    for (const std::size_t at : around.members) {
      const instruction& step = whole.code[at];
      ++instructions;
      if (step.goes == flow::branch || step.goes == flow::jump) ++branches;
      if (step.goes == flow::call) ++(calls_provider(step) ? provider_calls : other_calls);
      if (contains(step.mnemonic, "div")) ++divisions;
    }
  }
};

inline counts totals_of(const hot_loop& loop) {
  counts total;
  for (const cycle& each : loop.cycles) {
    if (each.depth == 0) total.add(loop.whole, each);
    if (each.innermost) total.innermost += each.members.size();
  }
  return total;
}

inline std::string callee_of(const instruction& call, source_cache& files) {
  if (!call.target.empty()) return short_name(call.target);
  if (!calls_provider(call)) return "(a pointer)";
  // As in `return qp->context->ops.post_send(qp, wr, bad_wr);`.
  std::string_view line = files.line_at(call.from);
  return contains(line, "(") ? std::string(after_last(take_until(line, "("), ".> \t")) : "provider";
}

/// The calls in one loop, without those in its inner loops.
inline std::vector<std::string> own_calls(const hot_loop& loop, const cycle& around,
                                          source_cache& files) {
  std::vector<std::string> callees;
  for (const std::size_t at : around.members) {
    const bool deeper = std::ranges::any_of(loop.cycles, [&](const cycle& other) {
      return other.depth > around.depth && std::ranges::binary_search(other.members, at);
    });
    const instruction& step = loop.whole.code[at];
    if (step.goes == flow::call && !deeper) callees.push_back(callee_of(step, files));
  }
  return callees;
}

inline std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

inline std::string choices_of(const instantiation& loop) {
  const auto yes_or_no = [](bool is) { return is ? "yes" : "no"; };
  const bool posts = loop.does != half::receive;
  const auto* const inlines =
      loop.posting == posting_api::post_send ? "either" : yes_or_no(loop.inlines);
  const bool bandwidth = loop.variant.test == test_kind::bandwidth;
  return fmt::format("{:<21} {:<8} {:<14} {:<15} {:<7} {:<5}", variant_name(loop.variant),
                     bandwidth ? name_of(loop.does) : "-", posts ? posting_api_of(loop) : "-",
                     polling_api_of(loop), posts ? inlines : "-",
                     posts && bandwidth ? yes_or_no(loop.fixed.post_list != 1) : "-");
}

/// A row for each nested loop, and the totals.
inline std::string summary_of(const hot_loop& loop, source_cache& files) {
  std::string text = "Loop          Instructions  Branches  Min per pass  Calls\n";
  for (std::size_t i = 0; i < loop.cycles.size(); ++i) {
    const cycle& each = loop.cycles[i];
    counts within;
    within.add(loop.whole, each);
    text +=
        fmt::format("{:<13} {:>12} {:>9} {:>13}", std::string(2 * each.depth, ' ') + letter_of(i),
                    within.instructions, within.branches, each.shortest_pass);
    const std::vector<std::string> callees = own_calls(loop, each, files);
    text += fmt::format("{}{}\n", callees.empty() ? "" : "  ", fmt::join(callees, ", "));
  }
  const counts total = totals_of(loop);
  return text + fmt::format("\n{} ({} innermost), {}, {}, {}, {}\n",
                            counted(total.instructions, "instruction", "instructions"),
                            total.innermost, counted(total.branches, "branch", "branches"),
                            counted(total.provider_calls, "provider call", "provider calls"),
                            counted(total.other_calls, "other call", "other calls"),
                            counted(total.divisions, "division", "divisions"));
}

/// A row of totals for each loop.
inline std::string table_of(std::span<const instantiation> choices,
                            std::span<const hot_loop> loops) {
  std::string text =
      "Variant               Half     Posting        Polling         Inline  Lists  "
      "Instructions  Innermost  Branches  Provider calls  Other calls  Divisions\n";
  for (std::size_t i = 0; i < loops.size(); ++i) {
    const counts total = totals_of(loops[i]);
    text += fmt::format("{} {:>13} {:>10} {:>9} {:>15} {:>12} {:>10}\n", choices_of(choices[i]),
                        total.instructions, total.innermost, total.branches, total.provider_calls,
                        total.other_calls, total.divisions);
  }
  return text;
}

}  // namespace verbench::tools::assembly
