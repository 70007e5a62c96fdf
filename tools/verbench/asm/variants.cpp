#include "asm/variants.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/variant/rule.hpp>

namespace verbench::tools::inspect {
namespace {

/// The values of an axis, which count up from 0.
template <class Kind>
std::vector<Kind> every() {
  std::vector<Kind> kinds;
  while (name(static_cast<Kind>(kinds.size())) != "unknown")
    kinds.push_back(static_cast<Kind>(kinds.size()));
  return kinds;
}

/// No loop depends on the exchange, so each cell takes one that suits its connection.
variant_id cell(test_kind test, verb_kind verb, connection_kind connection) {
  return {test, verb, connection, false, connection == connection_kind::raw};
}

std::vector<variant_id> all_cells() {
  std::vector<variant_id> cells;
  for (const verb_kind verb : every<verb_kind>()) {
    for (const test_kind test : every<test_kind>()) {
      for (const connection_kind connection : every<connection_kind>())
        cells.push_back(cell(test, verb, connection));
    }
  }
  return cells;
}

std::string_view word_for(connection_kind connection) {
  switch (connection) {
    case connection_kind::rc: return "rc";
    case connection_kind::uc: return "uc";
    case connection_kind::ud: return "ud";
    case connection_kind::xrc: return "xrc";
    case connection_kind::raw: return "raw";
  }
  return "unknown";
}

/// What a benchmark runs when it is given no flags.
std::string default_variant_of(std::string_view program) {
  if (program.starts_with("raw_ethernet_")) return fmt::format("send_{}_raw", program.substr(13));
  if (program.starts_with("ib_atomic_")) return fmt::format("fetch_add_{}_rc", program.substr(10));
  if (program.starts_with("ib_")) return fmt::format("{}_rc", program.substr(3));
  return {};
}

}  // namespace

std::vector<variant_id> legal_variants() {
  std::vector<variant_id> variants = all_cells();
  std::erase_if(variants, [](variant_id variant) { return !is_legal(variant); });
  return variants;
}

std::string name_of(variant_id variant) {
  return fmt::format("{}_{}_{}", name(variant.verb),
                     variant.test == test_kind::latency ? "lat" : "bw",
                     word_for(variant.connection));
}

variant_id variant_named(std::string_view word) {
  for (const variant_id variant : all_cells()) {
    if (name_of(variant) != word && name_of(variant) != default_variant_of(word)) continue;
    if (!is_legal(variant))
      throw_usage(fmt::format("there is no {}: {}", word, why_illegal(variant)));
    return variant;
  }
  throw_usage(fmt::format("unknown variant '{}'", word),
              fmt::format("use {}", fmt::join(name_patterns(), " ")));
}

std::vector<std::string> name_patterns() {
  std::vector<std::string> patterns;
  for (const verb_kind verb : every<verb_kind>()) {
    std::vector<std::string_view> connections;
    for (const connection_kind connection : every<connection_kind>()) {
      if (is_legal(cell(test_kind::latency, verb, connection)))
        connections.push_back(word_for(connection));
    }
    patterns.push_back(
        fmt::format("{}_{{lat,bw}}_{{{}}}", name(verb), fmt::join(connections, ",")));
  }
  return patterns;
}

}  // namespace verbench::tools::inspect
