#include "bench/no_effect.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/setup/capabilities.hpp>
#include <verbench/setup/port_offer.hpp>

#include "bench/flags.hpp"

namespace verbench::tools {
namespace {

/// Empties a flag's field, with a notice, if it was given. Flags go by their long names.
class dropper {
 public:
  explicit dropper(std::function<void(std::string_view)> notify) : notify_(std::move(notify)) {}

  template <class Field>
  void operator()(Field& field, std::string_view name, std::string_view circumstance) const {
    if (std::exchange(field, Field{}) == Field{} || !notify_) return;
    notify_(no_effect_notice(name, circumstance));
  }

  /// A value that says what is true anyway needs no notice.
  void unless(std::uint64_t neutral, options::number& field, std::string_view name,
              std::string_view circumstance) const {
    if (field != neutral) (*this)(field, name, circumstance);
  }

 private:
  std::function<void(std::string_view)> notify_;
};

/// Values for which perftest takes its default.
void drop_empty_values(const dropper& drop, variant_id variant, options& own) {
  for (const auto& [field, name] : {std::pair{&own.post_list, "post_list"},
                                    {&own.receive_list, "recv_post_list"},
                                    {&own.burst_size, "burst_size"},
                                    {&own.outstanding_reads, "outs"},
                                    {&own.peer_lid, "dlid"}}) {
    if (*field == 0U) drop(*field, name, "with the value 0");
  }
  if (own.outstanding_reads > 255U)
    drop(own.outstanding_reads, "outs", "above 255, which is more than any device allows");
  if (own.retry_count > detail::most_retries)
    drop(own.retry_count, "retry_count", "above 7, which is the default and the most");
  if (!variant.alone && own.mtu && (*own.mtu < 256 || *own.mtu > 9600))
    drop(own.mtu, "mtu", "with a value that is no MTU");
}

void drop_for_latency(const dropper& drop, variant_id variant, options& own) {
  constexpr std::string_view here = "in a latency test";
  drop.unless(1, own.queue_pairs, "qp", here);
  drop.unless(1, own.post_list, "post_list", here);
  drop.unless(1, own.receive_list, "recv_post_list", here);
  drop.unless(1, own.signal_interval, "cq-mod", here);
  drop.unless(1, own.poll_batch, "cqe_poll", here);
  drop.unless(1, own.burst_size, "burst_size", here);
  if (variant.verb == verb_kind::write)
    drop(own.events, "events", "on write latency without --write_with_imm");
}

void drop_for_variant(const dropper& drop, variant_id variant, options& own) {
  if (variant.test == test_kind::latency) {
    drop_for_latency(drop, variant, own);
  } else {
    drop.unless(0, own.latency_gap_us, "latency_gap", "in a bandwidth test");
  }
  if (!consumes_recv(variant.verb)) {
    drop.unless(1, own.rx_depth, "rx-depth", "in a test that posts no receives");
    drop.unless(1, own.receive_list, "recv_post_list", "in a test that posts no receives");
  }
  if (is_read_or_atomic(variant.verb))
    drop.unless(0, own.inline_size, "inline_size", "on reads and atomics");
  if (is_atomic(variant.verb)) drop(own.all_sizes, "all", "on atomics, which move 8 bytes");
  if (!is_reliable(variant.connection)) {
    constexpr std::string_view here = "over UC and UD, which never resend";
    drop.unless(detail::ack_timeout_67ms, own.ack_timeout, "qp-timeout", here);
    drop.unless(detail::most_retries, own.retry_count, "retry_count", here);
  }
  if (variant.connection == connection_kind::uc) drop(own.shared_receives, "use-srq", "over UC");
  if (variant.rdma_cm) {
    drop.unless(0, own.pkey_index, "pkey_index", "with -R, where the route decides");
    drop(own.peer_lid, "dlid", "with -R, where the route decides");
  }
}

/// `test` has the options that the client decides. On a client it is `own` itself.
void drop_for_other_flags(const dropper& drop, options& own, const options& test) {
  if (!test.duration_s) drop(own.margin_s, "margin", "without -D");
  if (test.endless || test.data_validation)
    drop.unless(0, own.margin_s, "margin", "with --run_infinitely or --data_validation");
  if (test.endless) drop(own.all_sizes, "all", "with --run_infinitely");
  if (!test.rate_limit) drop(own.burst_size, "burst_size", "without --rate_limit");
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

void drop_sample_lists(const dropper& drop, output_options& shown, const options& test) {
  if (!test.duration_s && !test.endless) return;
  drop(shown.unsorted_samples, "report-unsorted", "in a timed run, which keeps no samples");
  drop(shown.sorted_samples, "report-histogram", "in a timed run, which keeps no samples");
}

void drop_for_rate(const dropper& drop, benchmark_arguments& asked) {
  if (!asked.rate) {
    drop(asked.rate_in, "rate_units", "without --rate_limit");
    drop(asked.rate_by, "rate_limit_type", "without --rate_limit");
  }
  if (!asked.rate || asked.variant.test != test_kind::latency) return;
  // Keeping the rate would turn the test into one of latency under load.
  const bool by_device = asked.rate_by.value_or(rate_limiter::software) != rate_limiter::software;
  if (!by_device && asked.opts.latency_gap_us.value_or(0) == 0) return;
  drop(asked.rate, "rate_limit",
       by_device ? "in a latency test with --rate_limit_type HW or PP" : "with --latency_gap");
  asked.rate_in.reset();
  asked.rate_by.reset();
}

/// -M implies -g only where multicast can run. perftest ignores it without -g.
void drop_lone_group(const dropper& drop, benchmark_arguments& asked) {
  options& own = asked.opts;
  const bool rules_out_multicast = own.queue_pairs > 1U || own.dual_port || own.bidirectional ||
                                   asked.variant.rdma_cm || own.size > 4096U;
  if (!own.multicast && rules_out_multicast) drop(own.multicast_group, "MGID", "without -g");
}

void drop_for_role(const dropper& drop, benchmark_arguments& asked) {
  if (!asked.loopback && !asked.standalone_role) return;
  const std::string_view here =
      asked.loopback ? "with --loopback, which opens no port" : "in this run, which opens no port";
  options& own = asked.opts;
  drop(own.control_port, "port", here);
  if (asked.strict) return;
  drop(own.control_end.address, "bind_source_ip", here);
  drop(own.control_end.ipv6_only, "ipv6-addr", here);
  drop(asked.skips_versions, "dont_xchg_versions", here);
  if (!asked.variant.rdma_cm) drop(asked.control_by_rdma_cm, "comm_rdma_cm", here);
}

void drop_for_frames(const dropper& drop, benchmark_arguments& asked) {
  options& own = asked.opts;
  frame_options& frames = own.frames;
  const client_addresses& view = asked.from_client;
  const auto& address = view.source_ip ? view.source_ip : frames.local_ip;
  if (!address) {
    constexpr std::string_view here = "on frames without an IP header (-j and -J)";
    drop(frames.hop_limit, "hop_limit", here);
    drop(own.type_of_service, "tos", here);
    drop(own.traffic_class, "tclass", here);
    drop(asked.wants_raw_ipv6, "raw_ipv6", here);
  }
  if (!address || detail::is_ipv4(*address))
    drop(own.flow_labels, "flow_label", "on frames without an IPv6 header");
  if (!view.source_port && !frames.local_port) {
    drop(frames.tcp, "tcp", "on frames without ports (-k and -K)");
    drop.unless(1, frames.flows, "flows", "on frames without ports (-k and -K)");
  }
  if (frames.flows.value_or(1) == 1)
    drop.unless(1, frames.flows_burst, "flows_burst", "without --flows");
  if (asked.rate_by != rate_limiter::packet_pacing)
    drop(frames.typical_packet_size, "typical_pkt_size", "without --rate_limit_type PP");
}

/// As in perftest, the route decides where -i names a port that rdma_cm cannot reach.
void drop_port_without_address(const dropper& drop, options& own) {
  const std::vector<detail::port> named =
      detail::active_ports(own.device, detail::narrow(own.device_port));
  const std::vector<detail::rdma_address> addresses = detail::rdma_addresses();
  const auto has_address = [&](const detail::port& each) {
    return !detail::ip_ends(each, addresses).empty();
  };
  if (std::ranges::none_of(named, has_address) &&
      std::ranges::any_of(detail::active_ports(own.device, std::nullopt), has_address))
    drop(own.device_port, "ib-port", "with -R, since that port has no IP address; another is used");
}

}  // namespace

void drop_before_implications(benchmark_arguments& asked) {
  const dropper drop([&](std::string_view text) { asked.notices.emplace_back(text); });
  drop_for_role(drop, asked);
  if (asked.strict) return;
  drop_lone_group(drop, asked);
  drop_for_rate(drop, asked);
  if (asked.variant.alone) drop_for_frames(drop, asked);
  drop_sample_lists(drop, asked.output, asked.opts);
  if (!asked.opts.bidirectional) drop(asked.output.each_direction, "report-both", "without -b");
}

void drop_for_test(benchmark_arguments& asked) {
  if (asked.strict) return;
  const dropper drop([&](std::string_view text) { asked.notices.emplace_back(text); });
  drop_empty_values(drop, asked.variant, asked.opts);
  drop_for_variant(drop, asked.variant, asked.opts);
  drop_for_other_flags(drop, asked.opts, asked.opts);
  asked.output.look.ports = asked.opts.time_each_port;
}

void drop_for_ports(benchmark_arguments& asked) {
  options& own = asked.opts;
  if (asked.strict || asked.variant.alone) return;
  const dropper drop(own.on_notice);
  if (asked.variant.rdma_cm && own.device_port) drop_port_without_address(drop, own);
  const bool concerns_path = own.peer_lid || own.pkey_index || own.service_level ||
                             !own.flow_labels.empty() || detail::tunes_retries(own);
  if (!concerns_path) return;
  const std::vector<detail::port> ports = detail::ports_for(asked.variant, own);
  if (std::ranges::all_of(ports, &detail::port::ethernet))
    drop(own.peer_lid, "dlid", "on Ethernet");
  if (!std::ranges::all_of(ports, &detail::port::iwarp)) return;
  drop.unless(0, own.service_level, "sl", "on iWARP");
  drop.unless(0, own.pkey_index, "pkey_index", "on iWARP");
  drop(own.flow_labels, "flow_label", "on iWARP");
  drop.unless(detail::ack_timeout_67ms, own.ack_timeout, "qp-timeout", "on iWARP");
  drop.unless(detail::most_retries, own.retry_count, "retry_count", "on iWARP");
}

void drop_for_client(const benchmark_arguments& asked, options& own, variant_id variant,
                     const options& client) {
  if (asked.strict || variant.test != asked.variant.test) return;
  const dropper drop(own.on_notice);
  drop_for_variant(drop, variant, own);
  drop_for_other_flags(drop, own, client);
  output_options shown = asked.output;
  drop_sample_lists(drop, shown, client);
  own.keep_samples = shown.unsorted_samples || shown.sorted_samples;
}

void drop_for_stock_peer(const benchmark_arguments& asked, options& own,
                         const detail::port& device) {
  if (asked.strict) return;
  const dropper drop(own.on_notice);
  if (is_ping_pong(asked.variant))
    drop(own.rate_limit, "rate_limit", "in a ping-pong with stock perftest");
  if (asked.variant.rdma_cm || detail::needs_route_header(device, own)) return;
  constexpr std::string_view here = "with stock perftest on InfiniBand, unless both sides have -x";
  drop.unless(0, own.traffic_class, "tclass", here);
  drop.unless(0, own.type_of_service, "tos", here);
  drop(own.flow_labels, "flow_label", here);
}

}  // namespace verbench::tools
