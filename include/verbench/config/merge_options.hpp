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
inline options with_knobs(options opts, knobs fixed) {
  const auto pin = [](options::number& value, std::uint32_t constant, std::string_view flag) {
    if (constant == run_time) return;
    if (value.value_or(constant) != constant) {
      throw_usage(
          fmt::format("{} {} differs from the {} that is compiled in", flag, *value, constant));
    }
    value = constant;
  };
  pin(opts.post_list, fixed.post_list, "-l");
  pin(opts.signal_interval, fixed.signal_interval, "-Q");
  pin(opts.tx_depth, fixed.depth, "-t");
  pin(opts.inline_size, fixed.inline_size, "-I");
  pin(opts.size, fixed.size, "-s");
  if (fixed.size != run_time && opts.all_sizes) {
    throw_usage(fmt::format("-a cannot vary the size of {} that is compiled in", fixed.size));
  }
  return opts;
}

inline void notify_overridden(const options& own, std::string_view mine, std::string_view theirs) {
  notify(own, fmt::format("the client's choice ({}) replaces {} given here", theirs, mine));
}

inline void merge_numbers(const options& own, const options& client, options& merged) {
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
inline options merge_client_options(const options& own, const options& client) {
  options merged = own;
  merge_numbers(own, client, merged);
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
inline options loopback_server_options(options opts) {
  opts.on_listening = {};
  opts.on_connected = {};
  opts.on_row = {};
  opts.on_notice = {};
  opts.mapped_file.clear();
  opts.mapped_offset.reset();
  opts.wait_before_teardown_s.reset();
  opts.keep_samples = false;
  opts.max_memory = opts.max_memory.value_or(std::uint64_t{1} << 60);
  return opts;
}

}  // namespace verbench::detail
