#pragma once
// The protocol's features that the first release, ec1dd20, lacks. A peer ignores options that it
// does not know, so anything that changes the test or its steps needs a name here. Never reuse one.

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/error.hpp>

namespace verbench::detail {

namespace feature {

// Each is used if both sides have it.
inline constexpr std::string_view capped_warmup = "capped_warmup";
inline constexpr std::string_view continuous_load = "continuous_load";
inline constexpr std::string_view fastest_path = "fastest_path";
inline constexpr std::string_view last_immediate = "last_immediate";
inline constexpr std::string_view last_uc_write = "last_uc_write";
inline constexpr std::string_view peer_memory = "peer_memory";  ///< Also the name of an option.
inline constexpr std::string_view receiver_first = "receiver_first";
inline constexpr std::string_view whole_window = "whole_window";

// A request can require these.
inline constexpr std::string_view shared_latency = "shared_latency";
inline constexpr std::string_view latency_on_many_qps = "latency_on_many_qps";

}  // namespace feature

/// The first release's requests have this many options. Each later option is a feature too.
inline constexpr std::size_t first_release_slots = 42;

/// The first release has this many connection types. Each later type is a feature too.
inline constexpr std::size_t first_release_types = 5;

/// The names of the options from a wire slot on: all of them, or those that `opts` requests.
inline std::vector<std::string> options_from_slot(std::size_t slot, const options* opts = nullptr) {
  std::vector<std::string> names;
  for (const std::size_t index : std::span(wire_order).subspan(slot)) {
    const option_descriptor& option = option_table[index];
    if (opts == nullptr || option.is_requested(*opts)) names.emplace_back(option.name);
  }
  return names;
}

inline std::vector<std::string> own_features() {
  constexpr std::array names{
      feature::capped_warmup, feature::continuous_load, feature::last_immediate,
      feature::whole_window,  feature::shared_latency,  feature::receiver_first,
      feature::fastest_path,  feature::last_uc_write,   feature::latency_on_many_qps};
  std::vector<std::string> features = options_from_slot(first_release_slots);
  features.insert(features.end(), names.begin(), names.end());
  for (const transport_traits& type : std::span(transports).subspan(first_release_types))
    features.emplace_back(type.name);
  return features;
}

/// The features without which a server would run a different test.
inline std::vector<std::string> needed_features(variant_id variant, const options& opts) {
  std::vector<std::string> needs = options_from_slot(first_release_slots, &opts);
  if (static_cast<std::size_t>(variant.connection) >= first_release_types)
    needs.emplace(needs.begin(), name(variant.connection));
  const bool one_side_measures =
      variant.test == test_kind::latency && (is_read_or_atomic(variant.verb) || opts.rate_limit);
  if (one_side_measures && opts.reversed) needs.emplace_back(feature::shared_latency);
  if (variant.test == test_kind::latency && opts.queue_pairs > 1U)
    needs.emplace_back(feature::latency_on_many_qps);
  return needs;
}

/// Both sides call this, because an old server does not know that it should.
inline void check_features(std::span<const std::string> needs,
                           std::span<const std::string> of_server) {
  for (const std::string& name : needs) {
    if (std::ranges::find(of_server, name) != of_server.end()) continue;
    throw_unsupported(
        fmt::format("the server's verbench lacks the feature '{}', which this test needs", name),
        "update verbench on the server");
  }
}

}  // namespace verbench::detail
