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
  throw_usage(fmt::format("{} {} is out of range", flag, *value),
              fmt::format("use {} to {}", least, most));
}

inline void check_ranges(variant_id variant, const options& opts) {
  if (variant.connection != connection_kind::raw) check_range("-m", opts.mtu, 256, 9600);
  for (const number_rule& rule : number_rules)
    check_range(rule.flag, opts.*rule.field, rule.least, rule.most);
  for (const std::uint32_t label : opts.flow_labels) check_range("--flow_label", label, 0, 0xfffff);
  for (const std::uint32_t core : opts.cores) check_range("--pin_cores", core, 0, CPU_SETSIZE - 1);
  if (std::max(opts.pattern.size(), opts.flow_labels.size()) > wire::max_items) {
    throw_usage(fmt::format("a payload pattern has at most {0} bytes, and --flow_label {0} labels",
                            wire::max_items));
  }
  if (opts.multicast_group && !is_multicast(*opts.multicast_group)) {
    throw_usage(fmt::format("-M {} is not a multicast group", to_text(*opts.multicast_group)),
                "start it with 255, or give an IPv4 group");
  }
  if (opts.token.size() > max_token_bytes || to_printable(opts.token) != opts.token)
    throw_usage(fmt::format("a token is one line of at most {} ASCII characters", max_token_bytes));
  for (const std::string& name : opts.counters) {
    if (name.starts_with('/') || name.find("..") != std::string::npos)
      throw_usage(fmt::format("-W '{}' is not a counter", to_printable(name)),
                  "use counters/NAME or hw_counters/NAME");
  }
}

inline void check_applicability(variant_id variant, const options& opts) {
  const auto only = [&](bool misplaced, std::string_view flag, std::string_view tests) {
    if (!misplaced) return;
    throw_usage(fmt::format("{} applies only to {}", flag, tests),
                fmt::format("leave it out of a {} {} test over {}", name(variant.verb),
                            name(variant.test), name(variant.connection)));
  };
  const auto above_one = [](const options::number& value) { return value.value_or(1) != 1; };
  if (variant.test == test_kind::latency) {
    only(opts.bidirectional, "-b", "bandwidth tests");
    only(above_one(opts.queue_pairs), "-q above 1", "bandwidth tests");
    only(above_one(opts.post_list), "-l above 1", "bandwidth tests");
    only(above_one(opts.signal_interval), "-Q above 1", "bandwidth tests");
    only(above_one(opts.receive_list), "--recv_post_list above 1", "bandwidth tests");
    only(above_one(opts.poll_batch), "--cqe_poll or --disable_dynamic_polling", "bandwidth tests");
    only(opts.dual_port, "-O", "bandwidth tests");
    only(above_one(opts.burst_size), "--burst_size above 1", "bandwidth tests");
    only(opts.rate_limit && opts.rate_limit->by != rate_limiter::software,
         "--rate_limit_type HW or PP", "bandwidth tests");
    only(opts.events && variant.verb == verb_kind::write, "-e",
         "messages that end in a completion, as they do with --write_with_imm");
  } else {
    only(opts.latency_gap_us.value_or(0) != 0, "--latency_gap", "latency tests");
    only(opts.keep_samples, "-U or -H", "latency tests");
  }
  if (!consumes_recv(variant.verb)) {
    only(above_one(opts.rx_depth), "-r above 1", "sends and writes with immediate");
    only(above_one(opts.receive_list), "--recv_post_list above 1",
         "sends and writes with immediate");
  }
  only(is_read_or_atomic(variant.verb) && opts.inline_size.value_or(0) != 0, "-I above 0",
       "sends and writes");
  only(!is_read_or_atomic(variant.verb) && opts.outstanding_reads, "-o", "reads and atomics");
  only(is_atomic(variant.verb) && !opts.pattern.empty(), "--payload_file_path",
       "sends, writes and reads");
  only(!is_reliable(variant.connection) && tunes_retries(opts), "-u or --retry_count",
       "RC and XRC");
  only(variant.connection == connection_kind::uc && opts.shared_receives, "--use-srq",
       "RC, UD and XRC");
  only(variant.connection != connection_kind::ud && opts.multicast, "-g", "UD");
  only(variant.alone && opts.threads, "--threads", "connected tests");
  only(variant.alone && opts.taper_bytes, "--taper", "connected tests");
}

/// An option that cannot go with another, or without it.
inline void reject_if_both(bool both, std::string_view one, std::string_view another) {
  if (both) throw_usage(fmt::format("{} cannot go with {}", one, another), "leave one of them out");
}

inline void reject_if_missing(bool lacking, std::string_view flag, std::string_view needed) {
  if (lacking) throw_usage(fmt::format("{} needs {}", flag, needed), "add that, or leave it out");
}

inline void check_dependents(variant_id variant, const options& opts) {
  reject_if_missing(opts.margin_s && !opts.duration_s, "-f", "-D");
  reject_if_missing(opts.burst_size && !opts.rate_limit, "--burst_size", "--rate_limit");
  reject_if_missing(opts.completion_vector && !opts.events, "-X", "-e");
  reject_if_missing(opts.time_each_port && !opts.dual_port, "--report-per-port", "-O");
  reject_if_missing(opts.multicast_group && !opts.multicast, "-M", "-g");
  reject_if_missing(opts.mapped_offset && opts.mapped_file.empty(), "--mmap-offset", "--mmap");
  reject_if_missing(opts.explain_validation && !opts.data_validation, "--data_validation_debug",
                    "--data_validation on the client");
  if (opts.dual_port) check_range("with -O, -q", opts.queue_pairs, 1, 8192);
  if (variant.connection == connection_kind::xrc)
    check_range("with XRC, -q", opts.queue_pairs, 1, opts.dual_port ? 4096 : 8192);
  if (opts.threads) {
    const std::uint64_t most =
        (variant.connection == connection_kind::xrc ? 8192U : 16384U) / (opts.dual_port ? 2U : 1U);
    check_range(fmt::format("with --threads {}, -q", *opts.threads), opts.queue_pairs, 1,
                most / *opts.threads);
  }
  if (opts.keep_samples) check_range("with -U or -H, -n", opts.iterations, 1, max_kept_samples);
  if (opts.duration_s)
    check_range(fmt::format("with -D {}, -f", *opts.duration_s), opts.margin_s, 0,
                (*opts.duration_s - 1) / 2);
}

inline void check_length(const options& opts) {
  const bool timed = opts.duration_s || opts.endless;
  reject_if_both(opts.endless && opts.all_sizes, "--run_infinitely", "-a");
  reject_if_both(opts.endless && opts.rounds, "--run_infinitely", "--repeat");
  reject_if_both(opts.endless && opts.margin_s.value_or(0) != 0, "--run_infinitely", "-f");
  reject_if_both(opts.data_validation && opts.margin_s.value_or(0) != 0, "--data_validation", "-f");
  reject_if_both(opts.taper_bytes && timed, "--taper", "-D or --run_infinitely");
  reject_if_both(opts.keep_samples && timed, "-U or -H", "-D or --run_infinitely");
}

inline void check_exclusions(variant_id variant, const options& opts) {
  const bool several = opts.queue_pairs.value_or(1) > 1 || opts.dual_port;
  const bool shared = opts.shared_receives || variant.connection == connection_kind::xrc;
  reject_if_both(opts.data_validation && !opts.pattern.empty(), "--data_validation",
                 "--payload_file_path");
  reject_if_both(opts.data_validation && shared && several && is_send(variant.verb),
                 "--data_validation", "sends from several queue pairs into a shared queue");
  reject_if_both(opts.multicast && (several || opts.bidirectional), "-g", "-q, -O or -b");
  const bool threaded = opts.threads.value_or(1) > 1;
  reject_if_both(threaded && (opts.multicast || opts.keep_samples), "--threads above 1",
                 "-g, -U or -H");
  reject_if_both(opts.threads && opts.time_each_port, "--threads", "--report-per-port");
  if (variant.test == test_kind::latency && opts.rate_limit) {
    reject_if_both(opts.latency_gap_us.value_or(0) != 0, "--rate_limit", "--latency_gap");
    reject_if_both(opts.data_validation, "--rate_limit in a latency test", "--data_validation");
  }
  reject_if_both(opts.allocator != nullptr && (opts.huge_pages || !opts.mapped_file.empty()),
                 "an allocator", "--use_hugepages or --mmap");
  reject_if_both(opts.multicast && variant.rdma_cm, "-g", "-R");
  reject_if_both(opts.dual_port && variant.rdma_cm, "-O", "-R");
  reject_if_both(opts.dual_port && opts.peer_lid, "-O", "--dlid");
  reject_if_both(opts.huge_pages && !opts.mapped_file.empty(), "--use_hugepages", "--mmap");
  reject_if_both(!opts.cores.empty() && opts.numa_node, "--pin_cores", "--numa_node");
  reject_if_both(opts.ignore_numa && opts.numa_node, "--disable_numa", "--numa_node");
  reject_if_both(
      opts.control_end.ipv6_only && opts.control_end.address && is_ipv4(*opts.control_end.address),
      "--ipv6-addr", "an IPv4 --bind_source_ip");
}

inline void check_rate_limit(variant_id variant, const rate_cap& limit, const options& opts) {
  if (!(limit.value >= 1e-6 && limit.value <= 1e12))
    throw_usage(fmt::format("--rate_limit {} is out of range", limit.value),
                "use 0.000001 to 1e12");
  if (limit.unit > rate_unit::messages || limit.by > rate_limiter::packet_pacing) wire::malformed();
  const bool raw = variant.connection == connection_kind::raw;
  reject_if_both(limit.by == rate_limiter::packet_pacing && !raw, "--rate_limit_type PP",
                 "any type but raw Ethernet");
  if (limit.by != rate_limiter::static_rate) return;
  reject_if_both(raw, "--rate_limit_type HW", "raw Ethernet, which has PP");
  reject_if_both(opts.burst_size.has_value(), "--rate_limit_type HW", "--burst_size");
  if (limit.unit != rate_unit::gigabits || !static_rate_of(limit.value)) {
    throw_usage(
        fmt::format("--rate_limit {} is not a static rate, which --rate_limit_type HW needs",
                    limit.value),
        fmt::format("use SW, or in Gb/s one of {}", list_static_rates()));
  }
}

inline void check_options(variant_id variant, const options& opts) {
  if (!is_legal(variant)) {
    throw_usage(fmt::format("-c {}{} cannot run a {} test: {}", name(variant.connection),
                            variant.rdma_cm ? " with -R" : "", name(variant.verb),
                            why_illegal(variant)));
  }
  check_ranges(variant, opts);
  check_applicability(variant, opts);
  check_dependents(variant, opts);
  check_length(opts);
  check_exclusions(variant, opts);
  if (opts.rate_limit) check_rate_limit(variant, *opts.rate_limit, opts);
  if (is_atomic(variant.verb) && opts.size.value_or(atomic_bytes) != atomic_bytes) {
    throw_usage(fmt::format("-s {} does not suit atomics, which move 8 bytes", *opts.size),
                "use -s 8, or leave it out");
  }
  const std::uint64_t list = opts.post_list.value_or(1);
  if (list > 1 && list % opts.signal_interval.value_or(1) != 0) {
    throw_usage(fmt::format("-l {} is not a multiple of -Q {}", list, *opts.signal_interval),
                "make it one, or leave -Q out to signal once a list");
  }
  if (list > opts.tx_depth.value_or(list)) {
    throw_usage(fmt::format("-l {} does not fit in -t {}", list, *opts.tx_depth),
                fmt::format("use -t {} or more", list));
  }
}

}  // namespace verbench::detail

namespace verbench {
using detail::check_options;
using detail::check_ranges;
}  // namespace verbench
