#include "asm/variants.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

namespace verbench::tools::inspect {
namespace {

/// What a benchmark runs when it is given no flags.
std::string default_variant_of(std::string_view program) {
  if (program.starts_with("raw_ethernet_")) return fmt::format("send_{}_raw", program.substr(13));
  if (program.starts_with("ib_atomic_")) return fmt::format("fetch_add_{}_rc", program.substr(10));
  if (program.starts_with("ib_")) return fmt::format("{}_rc", program.substr(3));
  return {};
}

}  // namespace

variant_id variant_named(std::string_view word) {
  for (const variant_id variant : detail::all_combinations()) {
    if (variant_name(variant) != word && variant_name(variant) != default_variant_of(word))
      continue;
    if (!is_legal(variant))
      throw_usage(fmt::format("there is no {}: {}", word, why_illegal(variant)));
    return variant;
  }
  throw_usage(fmt::format("unknown variant '{}'", word),
              fmt::format("use {}", fmt::join(name_patterns(), " ")));
}

std::vector<std::string> name_patterns() {
  std::vector<std::string> patterns;
  for (const verb_kind verb : detail::all_kinds<verb_kind>()) {
    std::vector<std::string_view> connections;
    for (const variant_id variant : legal_variants()) {
      if (variant.verb == verb && variant.test == test_kind::latency)
        connections.push_back(variant.transport().tag);
    }
    patterns.push_back(
        fmt::format("{}_{{lat,bw}}_{{{}}}", name(verb), fmt::join(connections, ",")));
  }
  return patterns;
}

}  // namespace verbench::tools::inspect
