#pragma once
// The options in force, where something other than the caller has a say.

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/config/options.hpp>
#include <verbench/error.hpp>
#include <verbench/variant/knobs.hpp>

namespace verbench::detail {

/// The options with a variant's compiled-in knobs written into them.
inline options with_knobs(options given, knobs fixed) {
  const auto pin = [](options::number& value, std::uint32_t constant, std::string_view flag) {
    if (constant == run_time) return;
    if (value.value_or(constant) != constant) {
      refuse(fmt::format("{} {} differs from the {} that is compiled in", flag, *value, constant));
    }
    value = constant;
  };
  pin(given.post_list, fixed.post_list, "-l");
  pin(given.signal_interval, fixed.signal_interval, "-Q");
  pin(given.tx_depth, fixed.depth, "-t");
  pin(given.inline_size, fixed.inline_size, "-I");
  pin(given.size, fixed.size, "-s");
  if (fixed.size != run_time && given.all_sizes) {
    refuse(fmt::format("-a cannot vary the size of {} that is compiled in", fixed.size));
  }
  return given;
}

inline void notify_overridden(const options& own, std::string_view mine, std::string_view theirs) {
  notify(own, fmt::format("the client's choice ({}) replaces {} given here", theirs, mine));
}

inline void adopt_numbers(const options& own, const options& client, options& merged) {
  for (const number_rule& rule : number_rules) {
    const options::number& mine = own.*rule.field;
    const options::number& theirs = client.*rule.field;
    if (rule.decided_by == owner::client) {
      if (mine && mine != theirs) {
        notify_overridden(
            own, fmt::format("{} {}", rule.flag, *mine),
            theirs ? fmt::format("{} {}", rule.flag, *theirs) : fmt::format("no {}", rule.flag));
      }
      merged.*rule.field = theirs;
    } else if (rule.decided_by == owner::either && !mine) {
      merged.*rule.field = theirs;
    }
  }
}

/// A server's options once a client has spoken.
inline options adopt(const options& own, const options& client) {
  options merged = own;
  adopt_numbers(own, client, merged);
  // These three constrain each other, so a mixture of two command lines can be illegal.
  if (const std::uint64_t list = merged.post_list.value_or(1);
      (own.tx_depth || own.post_list || own.signal_interval) &&
      (list > merged.tx_depth.value_or(list) ||
       (list > 1 && list % merged.signal_interval.value_or(1) != 0))) {
    notify(own,
           "the client's -t, -l and -Q do not suit those given here, so only these apply here");
    merged.tx_depth = own.tx_depth;
    merged.post_list = own.post_list;
    merged.signal_interval = own.signal_interval;
  }
  for (const switch_rule& rule : switch_rules) {
    const bool mine = own.*rule.field;
    const bool theirs = client.*rule.field;
    if (rule.decided_by == owner::client && mine && !theirs)
      notify_overridden(own, rule.flag, fmt::format("no {}", rule.flag));
    merged.*rule.field = theirs || (mine && rule.decided_by == owner::either);
  }
  if (own.rate_limit && own.rate_limit != client.rate_limit) {
    notify_overridden(own, "--rate_limit",
                      client.rate_limit ? "another --rate_limit" : "no --rate_limit");
  }
  merged.rate_limit = client.rate_limit;
  if (own.flow_labels.empty()) merged.flow_labels = client.flow_labels;
  if (!own.multicast_group) merged.multicast_group = client.multicast_group;
  if (own.pattern.empty()) merged.pattern = client.pattern;
  return merged;
}

/// The options of the server in a loopback run: the same hardware, and no voice. Only one side can
/// have the mapped file.
inline options silent_twin(options given) {
  given.on_listening = {};
  given.on_connected = {};
  given.on_row = {};
  given.on_notice = {};
  given.mapped_file.clear();
  given.mapped_offset.reset();
  given.wait_before_teardown_s.reset();
  given.keep_samples = false;
  given.max_memory = given.max_memory.value_or(std::uint64_t{1} << 60);
  return given;
}

}  // namespace verbench::detail
