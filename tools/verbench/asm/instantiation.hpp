#pragma once
// One loop of the kernel: the choices that kernel/dispatch.hpp makes at run time, made beforehand.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::tools::inspect {

/// What one side of a test does. A latency loop is not made of halves, and counts as `both`.
enum class half : std::uint8_t { send, receive, both };

struct instantiation {
  variant_id variant;
  knobs fixed{};
  half does = half::both;
  bool old_post_send = false;
  bool inlines = false;
  bool extras = false;
  bool keep_locks = false;
};

std::string_view name_of(half does);
std::string_view posting_api_of(const instantiation& loop);
std::string_view polling_api_of(const instantiation& loop);

/// In one line, for people.
std::string title_of(const instantiation& loop);

/// Each lean loop that the benchmarks hold for these variants. Of those that share one, the first
/// is named.
std::vector<instantiation> lean_loops(std::span<const variant_id> variants);

/// C++ with a function for each loop, which instantiates that loop and no other.
std::string source_for(std::span<const instantiation> loops);

/// The symbol of that function.
std::string entry_symbol(std::size_t index);

}  // namespace verbench::tools::inspect
