#pragma once
// What is wrong with a set of options whatever the device. Flags, a caller's options and a
// client's request all pass through here.

#include <infiniband/verbs.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/config/options.hpp>
#include <verbench/control/codec.hpp>
#include <verbench/error.hpp>
#include <verbench/setup/capabilities.hpp>
#include <verbench/variant/rule.hpp>
#include <verbench/verbs/multicast.hpp>
#include <verbench/verbs/static_rate.hpp>

namespace verbench::detail {

inline void check_range(std::string_view flag, const options::number& value, std::uint64_t least,
                        std::uint64_t most) {
  if (!value || (*value >= least && *value <= most)) return;
  refuse(fmt::format("{} {} is out of range", flag, *value),
         fmt::format("use {} to {}", least, most));
}

inline void check_ranges(variant_id variant, const options& given) {
  if (variant.connection != connection_kind::raw) check_range("-m", given.mtu, 256, 9600);
  for (const number_rule& rule : number_rules)
    check_range(rule.flag, given.*rule.field, rule.least, rule.most);
  for (const std::uint32_t label : given.flow_labels)
    check_range("--flow_label", label, 0, 0xfffff);
  for (const std::uint32_t core : given.cores) check_range("--pin_cores", core, 0, CPU_SETSIZE - 1);
  if (std::max(given.pattern.size(), given.flow_labels.size()) > wire::max_items) {
    refuse(fmt::format("a payload pattern has at most {0} bytes, and --flow_label {0} labels",
                       wire::max_items));
  }
  if (given.multicast_group && !is_multicast(*given.multicast_group)) {
    refuse(fmt::format("-M {} is not a multicast group", to_text(*given.multicast_group)),
           "start it with 255, or give an IPv4 group");
  }
  if (given.token.size() > max_token_bytes || printable(given.token) != given.token)
    refuse(fmt::format("a token is one line of at most {} ASCII characters", max_token_bytes));
  for (const std::string& name : given.counters) {
    if (name.starts_with('/') || name.find("..") != std::string::npos)
      refuse(fmt::format("-W '{}' is not a counter", printable(name)),
             "use counters/NAME or hw_counters/NAME");
  }
}

inline void check_applicability(variant_id variant, const options& given) {
  const auto only = [&](bool misplaced, std::string_view flag, std::string_view tests) {
    if (!misplaced) return;
    refuse(fmt::format("{} applies only to {}", flag, tests),
           fmt::format("leave it out of a {} {} test over {}", name(variant.verb),
                       name(variant.test), name(variant.connection)));
  };
  const auto above_one = [](const options::number& value) { return value.value_or(1) != 1; };
  if (variant.test == test_kind::latency) {
    only(given.bidirectional, "-b", "bandwidth tests");
    only(above_one(given.queue_pairs), "-q above 1", "bandwidth tests");
    only(above_one(given.post_list), "-l above 1", "bandwidth tests");
    only(above_one(given.signal_interval), "-Q above 1", "bandwidth tests");
    only(above_one(given.receive_list), "--recv_post_list above 1", "bandwidth tests");
    only(above_one(given.poll_batch), "--cqe_poll or --disable_dynamic_polling", "bandwidth tests");
    only(given.dual_port, "-O", "bandwidth tests");
    only(above_one(given.burst_size), "--burst_size above 1", "bandwidth tests");
    only(given.rate_limit && given.rate_limit->by != rate_limiter::software,
         "--rate_limit_type HW or PP", "bandwidth tests");
    only(given.events && variant.verb == verb_kind::write, "-e",
         "messages that end in a completion, as they do with --write_with_imm");
  } else {
    only(given.latency_gap_us.value_or(0) != 0, "--latency_gap", "latency tests");
    only(given.keep_samples, "-U or -H", "latency tests");
  }
  if (!takes_receive(variant.verb)) {
    only(above_one(given.rx_depth), "-r above 1", "sends and writes with immediate");
    only(above_one(given.receive_list), "--recv_post_list above 1",
         "sends and writes with immediate");
  }
  only(fetches(variant.verb) && given.inline_size.value_or(0) != 0, "-I above 0",
       "sends and writes");
  only(!fetches(variant.verb) && given.outstanding_reads, "-o", "reads and atomics");
  only(is_atomic(variant.verb) && !given.pattern.empty(), "--payload_file_path",
       "sends, writes and reads");
  only(!is_reliable(variant.connection) && tunes_retries(given), "-u or --retry_count",
       "RC and XRC");
  only(variant.connection == connection_kind::uc && given.shared_receives, "--use-srq",
       "RC, UD and XRC");
  only(variant.connection != connection_kind::ud && given.multicast, "-g", "UD");
  only(variant.alone && given.threads, "--threads", "connected tests");
  only(variant.alone && given.taper_bytes, "--taper", "connected tests");
}

/// An option that cannot go with another, or without it.
inline void exclude(bool both, std::string_view one, std::string_view another) {
  if (both) refuse(fmt::format("{} cannot go with {}", one, another), "leave one of them out");
}

inline void require(bool lacking, std::string_view flag, std::string_view needed) {
  if (lacking) refuse(fmt::format("{} needs {}", flag, needed), "add that, or leave it out");
}

inline void check_dependents(variant_id variant, const options& given) {
  require(given.margin_s && !given.duration_s, "-f", "-D");
  require(given.burst_size && !given.rate_limit, "--burst_size", "--rate_limit");
  require(given.completion_vector && !given.events, "-X", "-e");
  require(given.time_each_port && !given.dual_port, "--report-per-port", "-O");
  require(given.multicast_group && !given.multicast, "-M", "-g");
  require(given.mapped_offset && given.mapped_file.empty(), "--mmap-offset", "--mmap");
  require(given.explain_validation && !given.data_validation, "--data_validation_debug",
          "--data_validation on the client");
  if (given.dual_port) check_range("with -O, -q", given.queue_pairs, 1, 8192);
  if (variant.connection == connection_kind::xrc)
    check_range("with XRC, -q", given.queue_pairs, 1, given.dual_port ? 4096 : 8192);
  if (given.threads) {
    const std::uint64_t most =
        (variant.connection == connection_kind::xrc ? 8192U : 16384U) / (given.dual_port ? 2U : 1U);
    check_range(fmt::format("with --threads {}, -q", *given.threads), given.queue_pairs, 1,
                most / *given.threads);
  }
  if (given.keep_samples) check_range("with -U or -H, -n", given.iterations, 1, max_kept_samples);
  if (given.duration_s)
    check_range(fmt::format("with -D {}, -f", *given.duration_s), given.margin_s, 0,
                (*given.duration_s - 1) / 2);
}

inline void check_length(const options& given) {
  const bool timed = given.duration_s || given.endless;
  exclude(given.endless && given.all_sizes, "--run_infinitely", "-a");
  exclude(given.endless && given.rounds, "--run_infinitely", "--repeat");
  exclude(given.endless && given.margin_s.value_or(0) != 0, "--run_infinitely", "-f");
  exclude(given.data_validation && given.margin_s.value_or(0) != 0, "--data_validation", "-f");
  exclude(given.taper_bytes && timed, "--taper", "-D or --run_infinitely");
  exclude(given.keep_samples && timed, "-U or -H", "-D or --run_infinitely");
}

inline void check_exclusions(variant_id variant, const options& given) {
  const bool several = given.queue_pairs.value_or(1) > 1 || given.dual_port;
  const bool shared = given.shared_receives || variant.connection == connection_kind::xrc;
  exclude(given.data_validation && !given.pattern.empty(), "--data_validation",
          "--payload_file_path");
  exclude(given.data_validation && shared && several && is_send(variant.verb), "--data_validation",
          "sends from several queue pairs into a shared queue");
  exclude(given.multicast && (several || given.bidirectional), "-g", "-q, -O or -b");
  const bool threaded = given.threads.value_or(1) > 1;
  exclude(threaded && (given.multicast || given.keep_samples), "--threads above 1", "-g, -U or -H");
  exclude(given.threads && given.time_each_port, "--threads", "--report-per-port");
  if (variant.test == test_kind::latency && given.rate_limit) {
    exclude(given.latency_gap_us.value_or(0) != 0, "--rate_limit", "--latency_gap");
    exclude(given.data_validation, "--rate_limit in a latency test", "--data_validation");
  }
  exclude(given.allocator != nullptr && (given.huge_pages || !given.mapped_file.empty()),
          "an allocator", "--use_hugepages or --mmap");
  exclude(given.multicast && variant.rdma_cm, "-g", "-R");
  exclude(given.dual_port && variant.rdma_cm, "-O", "-R");
  exclude(given.dual_port && given.peer_lid, "-O", "--dlid");
  exclude(given.huge_pages && !given.mapped_file.empty(), "--use_hugepages", "--mmap");
  exclude(!given.cores.empty() && given.numa_node, "--pin_cores", "--numa_node");
  exclude(given.ignore_numa && given.numa_node, "--disable_numa", "--numa_node");
  exclude(given.control_end.ipv6_only && given.control_end.address &&
              is_ipv4(*given.control_end.address),
          "--ipv6-addr", "an IPv4 --bind_source_ip");
}

inline void check_rate_limit(variant_id variant, const rate_cap& limit, const options& given) {
  if (!(limit.value >= 1e-6 && limit.value <= 1e12))
    refuse(fmt::format("--rate_limit {} is out of range", limit.value), "use 0.000001 to 1e12");
  if (limit.unit > rate_unit::messages || limit.by > rate_limiter::packet_pacing) wire::malformed();
  const bool raw = variant.connection == connection_kind::raw;
  exclude(limit.by == rate_limiter::packet_pacing && !raw, "--rate_limit_type PP",
          "any type but raw Ethernet");
  if (limit.by != rate_limiter::static_rate) return;
  exclude(raw, "--rate_limit_type HW", "raw Ethernet, which has PP");
  exclude(given.burst_size.has_value(), "--rate_limit_type HW", "--burst_size");
  if (limit.unit != rate_unit::gigabits || !static_rate_of(limit.value)) {
    refuse(fmt::format("--rate_limit {} is not a static rate, which --rate_limit_type HW needs",
                       limit.value),
           fmt::format("use SW, or in Gb/s one of {}", list_static_rates()));
  }
}

inline void validate(variant_id variant, const options& given) {
  if (!is_legal(variant)) {
    refuse(fmt::format("-c {}{} cannot run a {} test: {}", name(variant.connection),
                       variant.rdma_cm ? " with -R" : "", name(variant.verb),
                       objection_to(variant)));
  }
  check_ranges(variant, given);
  check_applicability(variant, given);
  check_dependents(variant, given);
  check_length(given);
  check_exclusions(variant, given);
  if (given.rate_limit) check_rate_limit(variant, *given.rate_limit, given);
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

}  // namespace verbench::detail
