#pragma once
// The variants as run-time values, and their names. The build and the tools list them from here.

#include <string>
#include <type_traits>
#include <vector>

#include <verbench/variant/rule.hpp>

namespace verbench::detail {

/// Every value of `test_kind`, `verb_kind` or `connection_kind`. They count up from 0. A mix is
/// left out, since it is made of the other verbs.
template <class Kind>
std::vector<Kind> all_kinds() {
  std::vector<Kind> kinds;
  while (name(static_cast<Kind>(kinds.size())) != "unknown")
    kinds.push_back(static_cast<Kind>(kinds.size()));
  if constexpr (std::is_same_v<Kind, verb_kind>) std::erase(kinds, verb_kind::mix);
  return kinds;
}

/// Every combination of verb, test and connection type, legal or not. No loop depends on the
/// exchange, so each combination has the exchange that suits its connection type.
inline std::vector<variant_id> all_combinations() {
  std::vector<variant_id> all;
  for (const verb_kind verb : all_kinds<verb_kind>()) {
    for (const test_kind test : all_kinds<test_kind>()) {
      for (const transport_traits& transport : transports)
        all.push_back({test, verb, transport.kind, false, transport.ethernet_frames});
    }
  }
  return all;
}

inline std::vector<variant_id> legal_variants() {
  std::vector<variant_id> variants = all_combinations();
  std::erase_if(variants, [](variant_id variant) { return !is_legal(variant); });
  return variants;
}

/// VERB_TEST_CONNECTION, such as write_bw_rc.
inline std::string variant_name(variant_id variant) {
  return std::string(name(variant.verb))
      .append(variant.test == test_kind::latency ? "_lat_" : "_bw_")
      .append(variant.transport().tag);
}

}  // namespace verbench::detail
