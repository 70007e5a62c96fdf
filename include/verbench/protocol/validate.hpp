#pragma once
// What is wrong with a set of options whatever the device. Flags, a caller's options and a
// client's request all pass through here.

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/protocol/options.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/rule.hpp>

namespace verbench::detail {

enum class owner : std::uint8_t { client, either, local };

struct number_rule {
  options::number options::* field;
  std::string_view flag;
  std::uint64_t least;
  std::uint64_t most;
  owner decided_by;
};

inline constexpr std::array<number_rule, 16> number_rules{{
    {&options::size, "-s", 1, (std::uint64_t{1} << 31) - 1, owner::client},
    {&options::iterations, "-n", 1, std::uint64_t{1} << 40, owner::client},
    {&options::duration_s, "-D", 1, std::uint64_t{365} * 24 * 3600, owner::client},
    {&options::queue_pairs, "-q", 1, 16384, owner::client},
    {&options::tx_depth, "-t", 1, 15000, owner::either},
    {&options::rx_depth, "-r", 1, 16384, owner::either},
    {&options::post_list, "-l", 1, 15000, owner::either},
    {&options::signal_interval, "-Q", 1, 1024, owner::either},
    {&options::inline_size, "-I", 0, 1024, owner::either},
    {&options::outstanding_reads, "-o", 1, 255, owner::local},
    {&options::mtu, "-m", 256, 4096, owner::either},
    {&options::timeout_s, "--timeout", 1, std::uint64_t{24} * 3600, owner::either},
    {&options::device_port, "-i", 1, 255, owner::local},
    {&options::gid_index, "-x", 0, 255, owner::local},
    {&options::control_port, "-p", 0, 65535, owner::local},
    {&options::max_memory, "--max_memory", 1, std::uint64_t{1} << 60, owner::local},
}};

inline void check_ranges(const options& given) {
  if (given.mtu && (!std::has_single_bit(*given.mtu) || *given.mtu < 256 || *given.mtu > 4096)) {
    refuse(fmt::format("-m {} is not an MTU", *given.mtu), "use 256, 512, 1024, 2048 or 4096");
  }
  for (const number_rule& rule : number_rules) {
    const options::number& value = given.*rule.field;
    if (value && (*value < rule.least || *value > rule.most)) {
      refuse(fmt::format("{} {} is out of range", rule.flag, *value),
             fmt::format("use {} to {}", rule.least, rule.most));
    }
  }
}

inline void check_applicability(variant_id variant, const options& given) {
  const auto only = [&](bool misplaced, std::string_view flag, std::string_view tests) {
    if (!misplaced) return;
    refuse(fmt::format("{} applies only to {}", flag, tests),
           fmt::format("leave it out of a {} {} test", name(variant.verb), name(variant.test)));
  };
  const bool latency = variant.test == test_kind::latency;
  only(latency && given.bidirectional, "-b", "bandwidth tests");
  only(latency && given.queue_pairs.value_or(1) != 1, "-q above 1", "bandwidth tests");
  only(latency && given.post_list.value_or(1) != 1, "-l above 1", "bandwidth tests");
  only(latency && given.signal_interval.value_or(1) != 1, "-Q above 1", "bandwidth tests");
  only(variant.verb != verb_kind::send && given.rx_depth.value_or(1) != 1, "-r above 1", "sends");
  only(fetches(variant.verb) && given.inline_size.value_or(0) != 0, "-I above 0",
       "sends and writes");
  only(!fetches(variant.verb) && given.outstanding_reads, "-o", "reads and atomics");
}

inline void validate(variant_id variant, const options& given) {
  if (!is_legal(variant)) {
    refuse(fmt::format("-c {}{} cannot run a {} test: {}", name(variant.connection),
                       variant.rdma_cm ? " with -R" : "", name(variant.verb),
                       objection_to(variant)));
  }
  check_ranges(given);
  check_applicability(variant, given);
  if (is_atomic(variant.verb) && given.size.value_or(atomic_bytes) != atomic_bytes) {
    refuse(fmt::format("-s {} does not suit atomics, which move 8 bytes", *given.size),
           "use -s 8, or leave it out");
  }
  const std::uint64_t list = given.post_list.value_or(1);
  if (list > 1 && list % given.signal_interval.value_or(1) != 0) {
    refuse(fmt::format("-l {} is not a multiple of -Q {}", list, *given.signal_interval),
           "make it one, or leave -Q out to signal once a list");
  }
  if (list > given.tx_depth.value_or(list)) {
    refuse(fmt::format("-l {} does not fit in -t {}", list, *given.tx_depth),
           fmt::format("use -t {} or more", list));
  }
}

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

/// A server's options once a client has spoken.
inline options adopt(const options& own, const options& client) {
  options merged = own;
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
  if (own.all_sizes && !client.all_sizes) notify_overridden(own, "-a", "no -a");
  if (own.bidirectional && !client.bidirectional) notify_overridden(own, "-b", "no -b");
  if (own.data_validation && !client.data_validation) {
    notify_overridden(own, "--data_validation", "no --data_validation");
  }
  merged.data_validation = client.data_validation;
  merged.all_sizes = client.all_sizes;
  merged.bidirectional = client.bidirectional;
  merged.use_old_post_send = own.use_old_post_send || client.use_old_post_send;
  return merged;
}

}  // namespace verbench::detail
