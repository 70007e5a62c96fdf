#include "bench/no_effect.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/memory_choice.hpp>
#include <verbench/setup/usable_ports.hpp>

#include "bench/flags.hpp"

namespace verbench::tools {
namespace {

/// Resets a flag's field and gives a notice, if the flag was given. `name` is its long name.
class dropper {
 public:
  explicit dropper(std::function<void(std::string_view)> notify) : notify_(std::move(notify)) {}

  template <class Field>
  void operator()(Field& field, std::string_view name, std::string_view circumstance) const {
    if (std::exchange(field, Field{}) == Field{} || !notify_) return;
    notify_(no_effect_notice(name, circumstance));
  }

  /// The same, but leaves a value that changes nothing, and gives no notice for it.
  void unless(std::uint64_t neutral, options::number& field, std::string_view name,
              std::string_view circumstance) const {
    if (field != neutral) (*this)(field, name, circumstance);
  }

 private:
  std::function<void(std::string_view)> notify_;
};

/// Drops values that perftest replaces with its default.
void drop_default_values(const dropper& drop, variant_id variant, options& own) {
  for (const auto& [field, name] : {std::pair{&own.post_list, "post_list"},
                                    {&own.receive_list, "recv_post_list"},
                                    {&own.burst_size, "burst_size"},
                                    {&own.outstanding_reads, "outs"},
                                    {&own.peer_lid, "dlid"}}) {
    if (*field == 0U) drop(*field, name, "with the value 0");
  }
  if (own.outstanding_reads > 255U)
    drop(own.outstanding_reads, "outs", "above 255, which is more than any device allows");
  if (own.retry_count > 7U)
    drop(own.retry_count, "retry_count", "above 7, which is the default and the maximum");
  if (!variant.alone && own.mtu && (*own.mtu < 256 || *own.mtu > 9600))
    drop(own.mtu, "mtu", "with a value that is no MTU");
}

/// Completes "has no effect". Empty if the variant supports the option.
std::string why_unsupported(const option_support& support, variant_id variant, test_mode mode) {
  if (mode != test_mode::plain && !support.has(variant.test, mode))
    return fmt::format("in {}", describe_mode(mode));
  if (!support.has(variant.test, mode)) return fmt::format("in a {} test", name(variant.test));
  if (!support.verbs.holds(variant)) return std::string(support.verbs.others);
  if (support.transports(variant.transport())) return {};
  return fmt::format("over {}", name(variant.connection));
}

void drop_for_variant(const dropper& drop, variant_id variant, options& own) {
  const test_mode mode = mode_of(variant, own);
  for (const option_descriptor& option : option_table) {
    if (option.flag.name.empty() || option.flag.never_ignored || !option.is_requested(own))
      continue;
    const std::string why = why_unsupported(option.support, variant, mode);
    if (!why.empty()) option.visit([&](auto& field) { drop(field, option.flag.name, why); }, own);
  }
  if (variant.test == test_kind::latency && variant.verb == verb_kind::write)
    drop(own.events, "events", "on write latency without --write_with_imm");
  if (variant.test == test_kind::latency && variant.is_raw())
    drop.unless(1, own.queue_pairs, "qp", "in a latency test over raw Ethernet");
  if (is_atomic(variant.verb)) drop(own.all_sizes, "all", "on atomics, which move 8 bytes");
  if (variant.rdma_cm) {
    drop.unless(0, own.pkey_index, "pkey_index", "with -R, where the route decides");
    drop(own.peer_lid, "dlid", "with -R, where the route decides");
  }
}

/// `test` holds the options that the client decides. On a client, it is the same object as `own`.
void drop_for_other_flags(const dropper& drop, options& own, const options& test) {
  if (!test.duration_s) drop(own.margin_s, "margin", "without -D");
  if (test.endless || test.data_validation)
    drop.unless(0, own.margin_s, "margin", "with --run_infinitely or --data_validation");
  if (test.endless) drop(own.all_sizes, "all", "with --run_infinitely");
  if (!test.rate_limit && !test.reply_every)
    drop(own.burst_size, "burst_size", "without --rate_limit");
  if (test.rate_limit && test.rate_limit->by == rate_limiter::static_rate)
    drop(own.burst_size, "burst_size", "with --rate_limit_type HW");
  if (!own.events && !test.events) drop(own.completion_vector, "vector", "without -e");
  if (!test.dual_port) drop(own.time_each_port, "report-per-port", "without -O");
  if (test.dual_port) drop(own.peer_lid, "dlid", "with -O");
  if (!test.multicast) drop(own.multicast_group, "MGID", "without -g");
  if (!test.data_validation)
    drop(own.explain_validation, "data_validation_debug", "without the client's --data_validation");
  if (test.data_validation) drop(own.pattern, "payload_file_path", "with --data_validation");
  if (own.mapped_file.empty()) drop(own.mapped_offset, "mmap-offset", "without --mmap");
  if (!own.mapped_file.empty()) drop(own.huge_pages, "use_hugepages", "with --mmap");
}

void drop_for_gpu(const dropper& drop, variant_id variant, options& own) {
  if (!own.cuda_bus_id.empty()) drop(own.cuda_gpu, "use_cuda", "with --use_cuda_bus_id");
  const memory_choice memory = memory_of(own);
  if (memory.kind != memory_kind::cuda && own.cuda_memory_type == 0U)
    drop(own.cuda_memory_type, "cuda_mem_type", "without --use_cuda");
  if (!memory.is_gpu()) return;
  drop(own.huge_pages, "use_hugepages", "on GPU memory");
  // An -I that would apply to any message is refused.
  std::uint64_t smallest = own.size.value_or(variant.test == test_kind::latency ? 2 : 65536);
  if (own.all_sizes) smallest = 2;
  for (const std::uint64_t size : own.sizes) smallest = std::min(smallest, size);
  for (const request_class& each : own.mix) smallest = std::min<std::uint64_t>(smallest, each.size);
  if (own.inline_size < smallest)
    drop.unless(0, own.inline_size, "inline_size", "on GPU memory, which is never sent inline");
}

void drop_sample_lists(const dropper& drop, output_options& shown, const options& test) {
  if (!test.duration_s && !test.endless) return;
  drop(shown.unsorted_samples, "report-unsorted", "in a timed run, which keeps no samples");
  drop(shown.sorted_samples, "report-histogram", "in a timed run, which keeps no samples");
}

void drop_for_rate(const dropper& drop, benchmark_arguments& args) {
  if (!args.rate) {
    drop(args.rate_in, "rate_units", "without --rate_limit");
    drop(args.rate_by, "rate_limit_type", "without --rate_limit");
  }
  if (!args.rate || args.variant.test != test_kind::latency) return;
  // Keeping the rate would turn the test into one of latency under load.
  const bool by_device = args.rate_by.value_or(rate_limiter::software) != rate_limiter::software;
  if (args.mode() == test_mode::bursts) {
    if (by_device)
      drop(args.rate_by, "rate_limit_type", "in a burst test, which is paced in software");
    return;
  }
  if (!by_device && args.opts.latency_gap_us.value_or(0) == 0) return;
  drop(args.rate, "rate_limit",
       by_device ? "in a latency test with --rate_limit_type HW or PP" : "with --latency_gap");
  args.rate_in.reset();
  args.rate_by.reset();
}

/// -M implies -g only where multicast can run. perftest ignores it without -g.
void drop_unusable_group(const dropper& drop, benchmark_arguments& args) {
  options& own = args.opts;
  const bool rules_out_multicast = own.queue_pairs > 1U || own.dual_port || own.bidirectional ||
                                   args.variant.rdma_cm || own.size > 4096U;
  if (!own.multicast && rules_out_multicast) drop(own.multicast_group, "MGID", "without -g");
}

/// Flow steering rules are made on this host alone, so the run needs no role.
void drop_for_flow_rules(const dropper& drop, benchmark_arguments& args) {
  if (const auto host = std::exchange(args.host, std::nullopt)) {
    args.notices.push_back(
        fmt::format("the host '{}' has no effect: the rules are created on this host", *host));
  }
  if (!args.standalone_role) args.loopback = true;
  if (args.from_client.source_ip || args.opts.frames.local_ip)
    drop(args.opts.frames.remote_mac, "dest_mac", "on rules that match IP addresses");
}

void drop_for_role(const dropper& drop, benchmark_arguments& args) {
  if (!args.loopback && !args.standalone_role) return;
  const std::string_view here =
      args.loopback ? "with --loopback, which opens no port" : "in this run, which opens no port";
  options& own = args.opts;
  drop(own.control_port, "port", here);
  drop(own.connect_timeout_s, "connect_timeout", here);
  if (args.strict) return;
  drop(own.control_end.address, "bind_source_ip", here);
  drop(own.control_end.ipv6_only, "ipv6-addr", here);
  drop(args.skips_versions, "dont_xchg_versions", here);
  if (!args.variant.rdma_cm) drop(args.control_by_rdma_cm, "comm_rdma_cm", here);
}

void drop_for_frames(const dropper& drop, benchmark_arguments& args) {
  options& own = args.opts;
  frame_options& frames = own.frames;
  const client_addresses& client = args.from_client;
  const auto& address = client.source_ip ? client.source_ip : frames.local_ip;
  if (!address) {
    constexpr std::string_view here = "on frames without an IP header (-j and -J)";
    drop(frames.hop_limit, "hop_limit", here);
    drop(own.type_of_service, "tos", here);
    drop(own.traffic_class, "tclass", here);
    drop(own.dscp, "dscp", here);
    drop(args.wants_raw_ipv6, "raw_ipv6", here);
  }
  if (!address || is_ipv4(*address))
    drop(own.flow_labels, "flow_label", "on frames without an IPv6 header");
  if (!client.source_port && !frames.local_port) {
    drop(frames.tcp, "tcp", "on frames without ports (-k and -K)");
    drop.unless(1, frames.flows, "flows", "on frames without ports (-k and -K)");
  }
  if (frames.flows.value_or(1) == 1)
    drop.unless(1, frames.flows_burst, "flows_burst", "without --flows");
  if (args.rate_by != rate_limiter::packet_pacing)
    drop(frames.typical_packet_size, "typical_pkt_size", "without --rate_limit_type PP");
}

/// As in perftest, rdma_cm's route chooses the port if -i names one that has no IP address.
void drop_port_without_address(const dropper& drop, variant_id variant, options& own) {
  const auto has_address = [&](const options& opts) {
    return std::ranges::any_of(usable_ports(variant, opts), &usable_port::has_ip_address);
  };
  if (!has_address(own) && has_address({.device = own.device}))
    drop(own.device_port, "ib-port", "with -R, since that port has no IP address; another is used");
}

dropper before_run(benchmark_arguments& args) {
  return dropper([&](std::string_view text) { args.notices.emplace_back(text); });
}

}  // namespace

void drop_before_implications(benchmark_arguments& args) {
  const dropper drop = before_run(args);
  if (args.mode() == test_mode::flow_rules) drop_for_flow_rules(drop, args);
  drop_for_role(drop, args);
  if (args.strict) return;
  drop_unusable_group(drop, args);
  drop_for_rate(drop, args);
  if (args.variant.alone) drop_for_frames(drop, args);
  drop_sample_lists(drop, args.output, args.opts);
  if (!args.opts.bidirectional) drop(args.output.each_direction, "report-both", "without -b");
}

void drop_for_test(benchmark_arguments& args) {
  if (args.strict) return;
  const dropper drop = before_run(args);
  drop_default_values(drop, args.variant, args.opts);
  drop_for_variant(drop, args.variant, args.opts);
  drop_for_other_flags(drop, args.opts, args.opts);
  drop_for_gpu(drop, args.variant, args.opts);
}

void drop_for_ports(benchmark_arguments& args) {
  options& own = args.opts;
  // Otherwise a server would wait, and a client would blame its route.
  if ((args.variant.rdma_cm || args.control_by_rdma_cm) &&
      default_connection(own) == connection_kind::srd)
    throw_unsupported("EFA has no rdma_cm", "leave -R and -z out");
  if (args.strict || args.variant.alone) return;
  const dropper drop(own.on_notice);
  if (args.variant.rdma_cm && own.device_port) drop_port_without_address(drop, args.variant, own);
  const bool sets_timeout = descriptor_of(&options::ack_timeout).is_requested(own);
  const bool sets_retries = descriptor_of(&options::retry_count).is_requested(own);
  const bool concerns_path = own.peer_lid || own.pkey_index || own.service_level ||
                             !own.flow_labels.empty() || sets_timeout || sets_retries;
  if (!concerns_path) return;
  const std::vector<usable_port> ports = usable_ports(args.variant, own);
  if (std::ranges::all_of(ports, &usable_port::ethernet)) drop(own.peer_lid, "dlid", "on Ethernet");
  if (!std::ranges::all_of(ports, &usable_port::iwarp)) return;
  drop.unless(0, own.service_level, "sl", "on iWARP");
  drop.unless(0, own.pkey_index, "pkey_index", "on iWARP");
  drop(own.flow_labels, "flow_label", "on iWARP");
  if (sets_timeout) drop(own.ack_timeout, "qp-timeout", "on iWARP");
  if (sets_retries) drop(own.retry_count, "retry_count", "on iWARP");
}

void drop_for_client(const benchmark_arguments& args, options& own, variant_id variant,
                     const options& client) {
  if (args.strict || variant.test != args.variant.test) return;
  const dropper drop(own.on_notice);
  drop_for_variant(drop, variant, own);
  drop_for_other_flags(drop, own, client);
  output_options shown = args.output;
  drop_sample_lists(drop, shown, client);
  own.keep_samples = shown.unsorted_samples || shown.sorted_samples;
}

void drop_for_stock_peer(const benchmark_arguments& args, options& own) {
  if (args.strict) return;
  const dropper drop(own.on_notice);
  if (is_ping_pong(args.variant))
    drop(own.rate_limit, "rate_limit", "in a ping-pong with stock perftest");
  if (!args.variant.rdma_cm && !usable_ports(args.variant, own).front().needs_grh) {
    constexpr std::string_view here =
        "with stock perftest on InfiniBand, unless both sides have -x";
    drop.unless(0, own.dscp, "dscp", here);
    drop.unless(0, own.traffic_class, "tclass", here);
    drop.unless(0, own.type_of_service, "tos", here);
    drop(own.flow_labels, "flow_label", here);
  }
  // perftest's protocol has no room for a class, but rdma_cm carries the client's.
  if (own.dscp > 0U && !(args.variant.rdma_cm && args.host) && own.on_notice) {
    own.on_notice(fmt::format("--dscp marks only this side's packets; stock perftest needs {} {}",
                              args.variant.rdma_cm ? "-T" : "--tclass",
                              traffic_class_of_dscp(*own.dscp)));
  }
}

}  // namespace verbench::tools
