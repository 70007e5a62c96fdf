#pragma once
// One compiled loop, described by the choices that kernel/dispatch.hpp makes at run time.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/variant/knobs.hpp>
#include <verbench/variant/names.hpp>

namespace verbench::tools::assembly {

using detail::variant_name;

/// What one side of a test does. A latency loop has no halves, and counts as `both`.
enum class half : std::uint8_t { send, receive, both };

struct instantiation {
  variant_id variant;
  knobs fixed{};
  half does = half::both;
  posting_api posting = posting_api::wr;
  bool inlines = false;
  bool extras = false;
  bool keep_locks = false;
};

std::string_view name_of(half does);
std::string_view posting_api_of(const instantiation& loop);
std::string_view polling_api_of(const instantiation& loop);

/// Describes the loop in one line.
std::string title_of(const instantiation& loop);

/// The lean loops of these variants. A loop that variants share is listed once, under the first.
std::vector<instantiation> lean_loops(std::span<const variant_id> variants);

/// C++ with a function for each loop, which instantiates that loop and no other.
std::string source_for(std::span<const instantiation> loops);

/// The name of the function that `source_for` writes for the loop at `index`.
std::string entry_symbol(std::size_t index);

}  // namespace verbench::tools::assembly
