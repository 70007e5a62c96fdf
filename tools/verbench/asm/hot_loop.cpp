#include "asm/hot_loop.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <string_view>

#include "asm/text.hpp"

namespace verbench::tools::assembly {
namespace {

// These are parts of mangled names, since a demangler may be older than the compiler.

constexpr auto timed_functions = std::to_array<std::string_view>({"14bandwidth_loop", "7iterateE"});

/// The library's [[gnu::cold]] functions, and the failure handlers that hardening flags add.
constexpr auto cold_functions = std::to_array<std::string_view>({
    "8watchdog5check",
    "8watchdog4fail",
    "17start_poll_poller4fail",
    "13direct_poller4fail",
    "13direct_poller10read_error",
    "10rate_meter14update_windows",
    "9slow_pathE",
    "__stack_chk_fail",
    "__glibcxx_assert_fail",
    "__asan_report",
});

bool is_among(std::span<const std::string_view> names, std::string_view symbol) {
  return std::ranges::any_of(names, [&](std::string_view name) { return contains(symbol, name); });
}

/// For each instruction, its neighbours in one direction.
using graph = std::vector<std::vector<std::size_t>>;

/// The labels that only a jump table can lead to, because no instruction falls through to them.
std::vector<std::size_t> switch_cases(const function& whole) {
  std::set<std::size_t> cases;
  for (const auto& [label, at] : whole.labels) {
    if (at == 0 || at == whole.code.size()) continue;
    const flow before = whole.code[at - 1].goes;
    if (before == flow::jump || before == flow::stop) cases.insert(at);
  }
  return {cases.begin(), cases.end()};
}

/// A path ends where it calls a cold function.
graph successors_in(const function& whole) {
  graph next(whole.code.size());
  for (std::size_t at = 0; at < whole.code.size(); ++at) {
    const instruction& step = whole.code[at];
    if (step.goes == flow::stop || is_among(cold_functions, step.target)) continue;
    if (step.goes == flow::jump && step.target.empty()) next[at] = switch_cases(whole);
    if (step.goes != flow::jump) next[at].push_back(at + 1);
    if (const auto label = whole.labels.find(step.target); label != whole.labels.end())
      next[at].push_back(label->second);
    std::erase(next[at], whole.code.size());
  }
  return next;
}

graph reversed(const graph& next) {
  graph previous(next.size());
  for (std::size_t from = 0; from < next.size(); ++from) {
    for (const std::size_t to : next[from]) previous[to].push_back(from);
  }
  return previous;
}

struct search {
  std::vector<std::size_t> reached;  ///< The nearest first.
  std::vector<std::size_t> steps;    ///< To each instruction. 0 if it was not reached.
};

/// A breadth-first search within `region`. `start` counts as reached only if a path returns to it.
search explore(const graph& edges, std::size_t start, const std::vector<bool>& region) {
  search found{{}, std::vector<std::size_t>(edges.size())};
  const auto leave = [&](std::size_t from, std::size_t steps) {
    for (const std::size_t to : edges[from]) {
      if (!region[to] || found.steps[to] != 0) continue;
      found.steps[to] = steps + 1;
      found.reached.push_back(to);
    }
  };
  leave(start, 0);
  for (std::size_t done = 0; done != found.reached.size();) {
    const std::size_t from = found.reached[done++];
    leave(from, found.steps[from]);
  }
  return found;
}

/// A cycle is the instructions that its head reaches and that reach its head. Its inner cycles are
/// the cycles that remain without that head. This works for loops with several entries, which
/// optimised code often has.
class cycle_finder {
 public:
  explicit cycle_finder(const function& whole)
      : next_(successors_in(whole)), previous_(reversed(next_)) {}

  std::vector<cycle> find() && {
    if (next_.empty()) return {};
    const std::vector<bool> everywhere(next_.size(), true);
    heads_ = explore(next_, 0, everywhere).reached;
    heads_.insert(heads_.begin(), 0);
    find_within(everywhere, 0);
    return std::move(cycles_);
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): as deep as the loops nest.
  void find_within(std::vector<bool> region, std::size_t depth) {
    for (const std::size_t head : heads_) {
      if (!region[head]) continue;
      const search forward = explore(next_, head, region);
      if (forward.steps[head] == 0) continue;
      const search back = explore(previous_, head, region);

      cycle found{
          .head = head, .members = {}, .depth = depth, .shortest_pass = forward.steps[head]};
      std::vector<bool> inside(region.size());
      for (std::size_t at = 0; at < region.size(); ++at) {
        if (forward.steps[at] == 0 || back.steps[at] == 0) continue;
        found.members.push_back(at);
        region[at] = false;
        inside[at] = at != head;
      }
      const std::size_t index = cycles_.size();
      cycles_.push_back(std::move(found));
      find_within(std::move(inside), depth + 1);
      cycles_[index].innermost = cycles_.size() == index + 1;
    }
  }

  graph next_;
  graph previous_;
  std::vector<std::size_t> heads_;  ///< Nearest to the entry first, so each head is an entry.
  std::vector<cycle> cycles_;
};

}  // namespace

std::optional<hot_loop> find_hot_loop(const translation_unit& unit, const std::string& entry) {
  std::set<std::string_view> seen;
  for (std::vector<std::string_view> symbols{entry}; !symbols.empty();) {
    const std::string_view symbol = symbols.back();
    symbols.pop_back();
    if (!seen.insert(symbol).second) continue;
    if (const auto alias = unit.aliases.find(symbol); alias != unit.aliases.end())
      symbols.emplace_back(alias->second);
    const auto defined = unit.functions.find(symbol);
    if (defined == unit.functions.end()) continue;

    const function& whole = defined->second;
    if (is_among(timed_functions, symbol)) {
      // Without cycles, it only jumps to an identical function that the compiler merged it with.
      std::vector<cycle> cycles = cycle_finder(whole).find();
      if (!cycles.empty()) return hot_loop{whole, std::move(cycles)};
    }
    for (const instruction& step : whole.code) {
      if (!step.target.empty()) symbols.emplace_back(step.target);
    }
  }
  return std::nullopt;
}

std::string letter_of(std::size_t index) {
  return static_cast<char>('A' + (index % 26)) + std::string(index / 26, '\'');
}

}  // namespace verbench::tools::assembly
