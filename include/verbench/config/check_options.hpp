#pragma once
// Checks of the options that need no device. A caller's options, a program's flags and a client's
// request all pass through here. Rules about one option come from its entry in the table. This
// file adds the rules that involve several options.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/check_requests.hpp>
#include <verbench/config/memory_choice.hpp>
#include <verbench/config/option_table.hpp>
#include <verbench/config/reject.hpp>
#include <verbench/variant/rule.hpp>
#include <verbench/verbs/multicast.hpp>
#include <verbench/verbs/static_rate.hpp>

namespace verbench {

/// Checks each option's value on its own.
inline void check_ranges(variant_id variant, const options& opts) {
  if (!variant.is_raw()) check_range("`mtu`", opts.mtu, 256, 9600);
  if (opts.dscp > 63U && opts.dscp <= 255U) {
    throw_usage(fmt::format("`dscp` {} is out of range", *opts.dscp),
                fmt::format("use 0 to 63; as a traffic class, {} holds DSCP {}", *opts.dscp,
                            dscp_of_traffic_class(*opts.dscp)));
  }
  for (const option_descriptor& option : option_table) {
    const auto check = [&](options::number value) {
      if (value) check_range(option.quoted_name(), value, option.range.least, option.range.most);
    };
    check(option.number_in(opts));
    if (const auto* list = std::get_if<std::vector<std::uint32_t> options::*>(&option.field))
      std::ranges::for_each(opts.**list, check);
  }
  if (std::max(opts.pattern.size(), opts.flow_labels.size()) > max_option_items) {
    throw_usage(fmt::format("`pattern` has at most {0} bytes, and `flow_labels` at most {0} labels",
                            max_option_items));
  }
  if (opts.sizes.size() > max_sizes)
    throw_usage(fmt::format("`sizes` has {} sizes", opts.sizes.size()),
                fmt::format("use at most {}", max_sizes));
  if (opts.multicast_group && !detail::is_multicast(*opts.multicast_group)) {
    throw_usage(fmt::format("`multicast_group` {} is not a multicast group",
                            detail::to_text(*opts.multicast_group)),
                "start it with 255, or give an IPv4 group");
  }
  if (opts.token.size() > max_token_bytes || to_printable(opts.token) != opts.token)
    throw_usage(fmt::format("a token is one line of at most {} ASCII characters", max_token_bytes));
  for (const std::string& name : opts.counters) {
    if (name.starts_with('/') || name.find("..") != std::string::npos)
      throw_usage(fmt::format("`counters` '{}' is not a counter", to_printable(name)),
                  "use counters/NAME, hw_counters/NAME, a name from ethtool -S, or a pattern");
  }
}

/// The first option that `opts` requests and that does not work in a protocol, which is a member
/// such as `&protocol_set::perftest`. Null if there is none.
inline const option_descriptor* unsupported_option(bool protocol_set::* protocol,
                                                   const options& opts) {
  for (const option_descriptor& option : option_table) {
    if (!(option.support.protocols.*protocol) && option.is_requested(opts)) return &option;
  }
  return nullptr;
}

/// Names a mode other than `plain`, for a message.
constexpr std::string_view describe_mode(test_mode mode) {
  return mode == test_mode::bursts ? "a burst test" : "a test of flow steering rules";
}

namespace detail {

inline std::string names_of(transport_set contains) {
  std::vector<std::string> names;
  for (const transport_traits& each : transports) {
    if (contains(each)) names.emplace_back(each.name);
  }
  return join_with_and(names);
}

inline void check_mode(variant_id variant, const options& opts) {
  const test_mode mode = mode_of(variant, opts);
  if (mode == test_mode::plain) {
    return reject_if_missing(opts.reply_every || opts.times_flow_rules,
                             opts.reply_every ? "`reply_every`" : "`times_flow_rules`",
                             "a latency test over raw Ethernet");
  }
  for (const option_descriptor& option : option_table) {
    reject_if_both(option.is_requested(opts) && !option.support.has(variant.test, mode),
                   option.quoted_name(), describe_mode(mode));
  }
}

/// Some options have values that every test takes, so a refusal must say which it means.
inline std::string describe_request(const option_descriptor& option) {
  if (option.field == option_field(&options::sizes)) return "a list in " + option.quoted_name();
  if (option.range.neutral != option.range.least) return option.quoted_name();
  return fmt::format("{} above {}", option.quoted_name(), option.range.least);
}

inline void check_support(variant_id variant, const options& opts) {
  const auto reject = [&](std::string_view what, std::string_view where) {
    throw_usage(fmt::format("{} applies only to {}", what, where),
                fmt::format("leave it out of a {} {} test over {}", name(variant.verb),
                            name(variant.test), name(variant.connection)));
  };
  const bool latency = variant.test == test_kind::latency;
  const test_mode mode = mode_of(variant, opts);
  for (const option_descriptor& option : option_table) {
    if (!option.is_requested(opts)) continue;
    const option_support& support = option.support;
    const std::string what = describe_request(option);
    if (!support.has(variant.test, mode))
      reject(what, latency ? "bandwidth tests" : "latency tests");
    if (!support.verbs.holds(variant)) reject(what, support.verbs.members);
    // One server may run every connection type with the same local options.
    if (option.sharing.owner != option_owner::local && !support.transports(variant.transport()))
      reject(what, names_of(support.transports));
  }
  if (latency && variant.is_raw() && opts.queue_pairs > 1U)
    reject("with raw Ethernet, `queue_pairs` above 1", "bandwidth tests");
  if (latency && opts.rate_limit && opts.rate_limit->by != rate_limiter::software)
    reject("`rate_limit.by` `static_rate` or `packet_pacing`", "bandwidth tests");
  if (latency && (opts.events || opts.nic_timestamps) && variant.verb == verb_kind::write) {
    reject(opts.events ? "`events`" : "`nic_timestamps`",
           "messages that end in a completion, as they do with `verb::write_imm`");
  }
}

inline void check_dependencies(const options& opts) {
  reject_if_missing(opts.margin_s && !opts.duration_s, "`margin_s`", "`duration_s`");
  reject_if_missing(opts.burst_size && !opts.rate_limit && !opts.reply_every, "`burst_size`",
                    "`rate_limit`");
  reject_if_missing(opts.completion_vector && !opts.events, "`completion_vector`", "`events`");
  reject_if_missing(opts.time_each_port && !opts.dual_port, "`time_each_port`", "`dual_port`");
  reject_if_missing(opts.multicast_group && !opts.multicast, "`multicast_group`", "`multicast`");
  reject_if_missing(opts.mapped_offset && opts.mapped_file.empty(), "`mapped_offset`",
                    "`mapped_file`");
  reject_if_missing(opts.explain_validation && !opts.data_validation, "`explain_validation`",
                    "`data_validation` on the client");
  const std::uint64_t log_streams = opts.log_dci_streams.value_or(0);
  check_range(fmt::format("with `log_dci_streams` {}, `log_active_dci_streams`", log_streams),
              opts.log_active_dci_streams, 0, log_streams);
}

/// A control message lists at most 16384 QPs, over all threads, ports and directions.
inline void check_qp_count(variant_id variant, const options& opts) {
  std::uint64_t most = descriptor_of(&options::queue_pairs).range.most;
  std::vector<std::string> reasons;
  const auto divide = [&](std::uint64_t factor, std::string reason) {
    most /= factor;
    reasons.push_back(std::move(reason));
  };
  if (opts.dual_port) divide(2, "`dual_port`");
  if (variant.transport().separate_recv_qp) divide(2, std::string(name(variant.connection)));
  if (opts.threads) divide(*opts.threads, fmt::format("`threads` {}", *opts.threads));
  if (opts.probe && !opts.probe_shares_qp) reasons.emplace_back("`probe`");
  check_range(fmt::format("with {}, `queue_pairs`", fmt::join(reasons, " and ")), opts.queue_pairs,
              1, most - (opts.probe && !opts.probe_shares_qp ? 1 : 0));
}

inline void check_run_length(const options& opts) {
  if (opts.keep_samples)
    check_range("with `keep_samples`, `iterations`", opts.iterations.value_or(default_iterations),
                1, max_kept_samples / opts.queue_pairs.value_or(1));
  if (opts.times_flow_rules)  // Each rule is kept until the end.
    check_range("for flow steering rules, `iterations`", opts.iterations, 1, max_kept_samples);
  if (const std::uint64_t count = opts.iterations.value_or(default_iterations);
      count < opts.reply_every.value_or(1)) {
    throw_usage(
        fmt::format("with `reply_every` {}, {} frames get no reply", *opts.reply_every, count),
        "raise `iterations`");
  }
  if (opts.duration_s)
    check_range(fmt::format("with `duration_s` {}, `margin_s`", *opts.duration_s), opts.margin_s, 0,
                (*opts.duration_s - 1) / 2);
  const bool timed = opts.duration_s || opts.endless;
  const bool has_margin = opts.margin_s.value_or(0) != 0;
  reject_if_both(opts.endless && opts.all_sizes, "`endless`", "`all_sizes`");
  reject_if_both(opts.endless && opts.sizes.size() > 1, "`endless`", "several `sizes`");
  reject_if_both(opts.endless && searches_load(opts) && !opts.load_per_s, "`endless`",
                 "`load_sweep`");
  reject_if_both(!opts.sizes.empty() && (opts.size || opts.all_sizes), "`sizes`",
                 "`size` or `all_sizes`");
  reject_if_both(opts.endless && opts.rounds, "`endless`", "`rounds`");
  reject_if_both(opts.endless && has_margin, "`endless`", "`margin_s`");
  reject_if_both(opts.data_validation && has_margin, "`data_validation`", "`margin_s`");
  reject_if_both(opts.nic_timestamps && has_margin, "`nic_timestamps`", "`margin_s`");
  reject_if_both(opts.taper_bytes && timed, "`taper_bytes`", "`duration_s` or `endless`");
  reject_if_both(opts.keep_samples && timed, "`keep_samples`", "`duration_s` or `endless`");
}

inline void check_exclusions(variant_id variant, const options& opts) {
  const bool several_qps = opts.queue_pairs.value_or(1) > 1 || opts.dual_port;
  const bool uses_srq = opts.shared_receives || variant.transport().srq == srq_use::always;
  const bool mapped = !opts.mapped_file.empty();
  reject_if_both(opts.data_validation && !opts.pattern.empty(), "`data_validation`", "`pattern`");
  reject_if_both(opts.data_validation && uses_srq && several_qps && variant.any_verb(is_send),
                 "`data_validation`", "sends from several queue pairs into a shared queue");
  reject_if_both(opts.multicast && (several_qps || opts.bidirectional), "`multicast`",
                 "`queue_pairs`, `dual_port` or `bidirectional`");
  reject_if_both(opts.threads.value_or(1) > 1 && (opts.multicast || opts.keep_samples),
                 "`threads` above 1", "`multicast` or `keep_samples`");
  reject_if_both(opts.threads && opts.time_each_port, "`threads`", "`time_each_port`");
  if (variant.test == test_kind::latency && opts.rate_limit) {
    reject_if_both(opts.latency_gap_us.value_or(0) != 0, "`rate_limit`", "`latency_gap_us`");
    reject_if_both(opts.data_validation, "`rate_limit` in a latency test", "`data_validation`");
    reject_if_both(opts.nic_timestamps, "`rate_limit`", "`nic_timestamps`");
  }
  reject_if_both(opts.allocator != nullptr && (opts.huge_pages || mapped), "`allocator`",
                 "`huge_pages` or `mapped_file`");
  reject_if_both(opts.multicast && variant.rdma_cm, "`multicast`", "`exchange::rdma_cm`");
  reject_if_both(opts.dual_port && variant.rdma_cm, "`dual_port`", "`exchange::rdma_cm`");
  reject_if_both(opts.dual_port && opts.peer_lid, "`dual_port`", "`peer_lid`");
  reject_if_both(opts.dscp && opts.traffic_class, "`dscp`", "`traffic_class`");
  reject_if_both(opts.dscp && opts.type_of_service, "`dscp`", "`type_of_service`");
  reject_if_both(opts.huge_pages && mapped, "`huge_pages`", "`mapped_file`");
  reject_if_both(!opts.cores.empty() && opts.numa_node, "`cores`", "`numa_node`");
  reject_if_both(opts.ignore_numa && opts.numa_node, "`ignore_numa`", "`numa_node`");
  const local_end& control = opts.control_end;
  reject_if_both(control.ipv6_only && control.address && is_ipv4(*control.address),
                 "`control_end.ipv6_only`", "an IPv4 `control_end.address`");
}

inline void check_cuda_memory_type(const options& opts) {
  const std::uint64_t type = opts.cuda_memory_type.value_or(0);
  const std::string given = fmt::format("`cuda_memory_type` {}", type);
  if (type == 2 || type == 3) {
    throw_usage(given + " is host memory, which perftest cannot allocate either",
                "use 0 for device memory, 1 for managed memory or 4 for the heap");
  }
  reject_if_missing(type != 0 && !opts.on_demand_paging, given, "`on_demand_paging`");
  reject_if_both(type != 0 && wants_dmabuf(opts), given,
                 "`cuda_dmabuf`, `cuda_pcie_mapping` or `data_direct`");
}

inline void check_memory(const options& opts) {
  if (!opts.peer_memory.empty()) parse_memory_choice(opts.peer_memory, "`peer_memory`");
  const memory_choice own = memory_of(opts);
  const bool cuda = own.kind == memory_kind::cuda;
  for (const option_field field :
       {option_field(&options::cuda_dmabuf), option_field(&options::cuda_pcie_mapping),
        option_field(&options::data_direct), option_field(&options::cuda_memory_type)}) {
    const option_descriptor& option = descriptor_of(field);
    reject_if_missing(option.is_set(opts) && !cuda, option.quoted_name(), "`cuda_gpu`");
  }
  reject_if_missing(opts.rocm_dmabuf && opts.rocm_gpu.empty(), "`rocm_dmabuf`", "`rocm_gpu`");
  if (own.kind == memory_kind::host) return;

  std::string_view chosen = "`allocate_device_memory`";
  if (own.is_gpu()) chosen = cuda ? "`cuda_gpu`" : "`rocm_gpu`";
  if (!opts.cuda_bus_id.empty()) chosen = "`cuda_bus_id`";
  reject_if_both(cuda && !opts.rocm_gpu.empty(), chosen, "`rocm_gpu`");
  reject_if_both(own.is_gpu() && opts.allocate_device_memory, chosen, "`allocate_device_memory`");
  reject_if_both(opts.allocator != nullptr, chosen, "`allocator`");
  reject_if_both(opts.huge_pages, chosen, "`huge_pages`");
  reject_if_both(!opts.mapped_file.empty(), chosen, "`mapped_file`");
  check_cuda_memory_type(opts);
  if (own.is_gpu() && opts.on_demand_paging && opts.cuda_memory_type.value_or(0) == 0) {
    throw_usage(fmt::format("`on_demand_paging` cannot page in the device memory of {}", chosen),
                cuda ? "leave it out, or add `cuda_memory_type` 1" : "leave it out");
  }
  if (opts.frames.forwards) {
    throw_unsupported(
        "`frames.forwards` rewrites each frame with the CPU, which cannot touch GPU memory",
        fmt::format("leave {} out", chosen));
  }
}

inline void check_posting(variant_id variant, const options& opts) {
  const posting_api api = opts.posting.value_or(posting_api::automatic);
  reject_if_both(api > posting_api::post_send && opts.use_old_post_send,
                 fmt::format("`posting` {}", name(api)), "`use_old_post_send`");
  reject_if_both(api > posting_api::post_send && opts.frames.forwards,
                 fmt::format("`posting` {}", name(api)), "`frames.forwards`");
  if (posting_of(opts) == posting_api::post_send &&
      variant.any_verb(variant.transport().needs_wr_api)) {
    throw_usage(fmt::format("{} cannot go with a {} test over {}, which only ibv_wr_* can post",
                            opts.use_old_post_send ? "`use_old_post_send`" : "`posting` post_send",
                            name(variant.verb), name(variant.connection)),
                "leave it out");
  }
  reject_if_both(api == posting_api::direct && opts.keep_locks, "`posting` direct", "`keep_locks`");
}

inline void check_rate_limit(variant_id variant, const rate_cap& limit, const options& opts) {
  if (!(limit.value >= 1e-6 && limit.value <= 1e12))
    throw_usage(fmt::format("`rate_limit` {} is out of range", limit.value),
                "use 0.000001 to 1e12");
  if (limit.unit > rate_unit::messages || limit.by > rate_limiter::packet_pacing)
    throw_failure("`rate_limit` is malformed: its unit or its limiter is unknown");
  reject_if_both(limit.by == rate_limiter::packet_pacing && !variant.is_raw(),
                 "`rate_limit.by` `packet_pacing`", "any type but raw Ethernet");
  if (limit.by != rate_limiter::static_rate) return;
  constexpr std::string_view limiter = "`rate_limit.by` `static_rate`";
  reject_if_both(variant.is_raw(), limiter, "raw Ethernet, which has `packet_pacing`");
  reject_if_both(opts.burst_size.has_value(), limiter, "`burst_size`");
  if (limit.unit != rate_unit::gigabits || !static_rate_of(limit.value)) {
    throw_usage(
        fmt::format("`rate_limit` {} is not a static rate, which {} needs", limit.value, limiter),
        fmt::format("use `software`, or in Gb/s one of {}", list_static_rates()));
  }
}

/// A post list must end in a signalled WR, and fit in the send queue.
inline void check_post_list(const options& opts) {
  const std::uint64_t list = opts.post_list.value_or(1);
  if (list > 1 && list % opts.signal_interval.value_or(1) != 0) {
    throw_usage(fmt::format("`post_list` {} is not a multiple of `signal_interval` {}", list,
                            *opts.signal_interval),
                "use a multiple, or leave `signal_interval` out to signal once for each list");
  }
  if (list > opts.tx_depth.value_or(list)) {
    throw_usage(fmt::format("`post_list` {} does not fit in `tx_depth` {}", list, *opts.tx_depth),
                fmt::format("use `tx_depth` {} or more", list));
  }
}

}  // namespace detail

/// Throws `error` if the variant is illegal, or if the options do not suit it or each other.
inline void check_options(variant_id variant, const options& opts) {
  // A class that the connection type cannot carry is named in its own error.
  if (variant.is_mix()) detail::check_classes(variant, opts);
  if (!is_legal(variant)) {
    throw_usage(fmt::format("`connection` {}{} cannot run a {} test: {}", name(variant.connection),
                            variant.rdma_cm ? " with `exchange::rdma_cm`" : "", name(variant.verb),
                            why_illegal(variant)));
  }
  check_ranges(variant, opts);
  detail::check_mode(variant, opts);
  detail::check_support(variant, opts);
  detail::check_dependencies(opts);
  detail::check_qp_count(variant, opts);
  detail::check_run_length(opts);
  detail::check_exclusions(variant, opts);
  detail::check_requests(variant, opts);
  detail::check_memory(opts);
  detail::check_posting(variant, opts);
  if (opts.rate_limit) detail::check_rate_limit(variant, *opts.rate_limit, opts);
  if (is_atomic(variant.verb) && opts.size && *opts.size != detail::atomic_bytes) {
    throw_usage(fmt::format("`size` {} does not suit atomics, which move 8 bytes", *opts.size),
                "use `size` 8, or leave it out");
  }
  detail::check_post_list(opts);
}

}  // namespace verbench
