// Checks the name, type and order of every field in the public structs of release ec1dd20. The
// order matters to designated initialisers. This file only has to compile. Add to it, but never
// change a line of its code.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory_resource>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/verbench.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): nothing calls these
namespace released {

namespace vb = verbench;
using number = std::optional<std::uint64_t>;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

/// Compiles if the field has that type.
template <class Type>
Type field(const std::same_as<Type> auto& value) {
  return value;
}

vb::settings copy_of(const vb::settings& from) {
  return {.sizes = field<std::vector<uint32_t>>(from.sizes),
          .iterations = field<uint64_t>(from.iterations),
          .duration_s = field<uint32_t>(from.duration_s),
          .margin_s = field<uint32_t>(from.margin_s),
          .queue_pairs = field<uint32_t>(from.queue_pairs),
          .bidirectional = field<bool>(from.bidirectional),
          .tx_depth = field<uint32_t>(from.tx_depth),
          .rx_depth = field<uint32_t>(from.rx_depth),
          .post_list = field<uint32_t>(from.post_list),
          .signal_interval = field<uint32_t>(from.signal_interval),
          .inline_size = field<uint32_t>(from.inline_size),
          .outstanding_reads = field<uint32_t>(from.outstanding_reads),
          .mtu = field<uint32_t>(from.mtu),
          .cycle_bytes = field<uint32_t>(from.cycle_bytes),
          .cache_line_bytes = field<uint32_t>(from.cache_line_bytes),
          .extended_posting = field<bool>(from.extended_posting),
          .rdma_cm_queue_pairs = field<bool>(from.rdma_cm_queue_pairs),
          .credits = field<bool>(from.credits),
          .relaxed_ordering = field<bool>(from.relaxed_ordering),
          .data_validation = field<bool>(from.data_validation),
          .bound_to_numa_node = field<bool>(from.bound_to_numa_node),
          .last_byte_in_order = field<std::optional<bool>>(from.last_byte_in_order),
          .reversed = field<bool>(from.reversed),
          .endless = field<bool>(from.endless),
          .dual_port = field<bool>(from.dual_port),
          .multicast = field<bool>(from.multicast),
          .forwarding = field<bool>(from.forwarding),
          .shared_receives = field<bool>(from.shared_receives),
          .receive_list = field<uint32_t>(from.receive_list),
          .least_warmup = field<uint32_t>(from.least_warmup),
          .completion_vector = field<std::optional<uint32_t>>(from.completion_vector),
          .type_of_service = field<std::optional<uint32_t>>(from.type_of_service),
          .service_level = field<std::optional<uint32_t>>(from.service_level),
          .pkey_index = field<uint16_t>(from.pkey_index),
          .paced = field<bool>(from.paced),
          .offered_load = field<bool>(from.offered_load),
          .threads = field<uint32_t>(from.threads),
          .thread_cores = field<std::vector<uint32_t>>(from.thread_cores),
          .thread_domains = field<bool>(from.thread_domains),
          .single_threaded_cqs = field<bool>(from.single_threaded_cqs),
          .rounds = field<uint32_t>(from.rounds),
          .taper_bytes = field<uint64_t>(from.taper_bytes)};
}

vb::counter copy_of(const vb::counter& from) {
  return {.name = field<std::string>(from.name), .increase = field<uint64_t>(from.increase)};
}

vb::host copy_of(const vb::host& from) {
  return {.name = field<std::string>(from.name),
          .kernel = field<std::string>(from.kernel),
          .verbench_version = field<std::string>(from.verbench_version),
          .device = field<std::string>(from.device),
          .firmware = field<std::string>(from.firmware),
          .vendor_id = field<uint32_t>(from.vendor_id),
          .part_id = field<uint32_t>(from.part_id),
          .device_port = field<uint32_t>(from.device_port),
          .iwarp = field<bool>(from.iwarp),
          .ethernet = field<bool>(from.ethernet),
          .software = field<bool>(from.software),
          .line_rate_gbps = field<double>(from.line_rate_gbps),
          .pcie_gbps = field<double>(from.pcie_gbps),
          .numa_node = field<std::optional<uint32_t>>(from.numa_node),
          .cpu_governor = field<std::string>(from.cpu_governor),
          .far_from_device = field<bool>(from.far_from_device),
          .counters = field<std::vector<vb::counter>>(from.counters),
          .perftest_version = field<std::string>(from.perftest_version),
          .driver = field<std::string>(from.driver),
          .rdma_core = field<std::string>(from.rdma_core)};
}

vb::queue_address copy_of(const vb::queue_address& from) {
  return {.number = field<uint32_t>(from.number),
          .first_psn = field<uint32_t>(from.first_psn),
          .memory = field<uint64_t>(from.memory),
          .rkey = field<std::optional<uint32_t>>(from.rkey),
          .srq_number = field<std::optional<uint32_t>>(from.srq_number)};
}

vb::port_address copy_of(const vb::port_address& from) {
  return {.lid = field<uint16_t>(from.lid),
          .gid_index = field<std::optional<uint32_t>>(from.gid_index),
          .gid = field<vb::gid>(from.gid)};
}

vb::addressing copy_of(const vb::addressing& from) {
  return {.lid = field<uint16_t>(from.lid),
          .gid_index = field<std::optional<uint32_t>>(from.gid_index),
          .gid = field<vb::gid>(from.gid),
          .rkey = field<uint32_t>(from.rkey),
          .queues = field<std::vector<vb::queue_address>>(from.queues),
          .srq_number = field<std::optional<uint32_t>>(from.srq_number),
          .second_port = field<std::optional<vb::port_address>>(from.second_port),
          .multicast = field<bool>(from.multicast)};
}

vb::histogram_bucket copy_of(const vb::histogram_bucket& from) {
  return {.us = field<double>(from.us), .count = field<uint64_t>(from.count)};
}

vb::latency_figures copy_of(const vb::latency_figures& from) {
  return {.samples = field<uint64_t>(from.samples),
          .halved = field<bool>(from.halved),
          .min_us = field<double>(from.min_us),
          .max_us = field<double>(from.max_us),
          .median_us = field<double>(from.median_us),
          .mean_us = field<double>(from.mean_us),
          .stdev_us = field<double>(from.stdev_us),
          .p99_us = field<double>(from.p99_us),
          .p99_9_us = field<double>(from.p99_9_us),
          .round_trips_per_s = field<double>(from.round_trips_per_s),
          .histogram = field<std::vector<vb::histogram_bucket>>(from.histogram),
          .samples_us = field<std::vector<double>>(from.samples_us),
          .ticks_per_us = field<double>(from.ticks_per_us)};
}

vb::interval copy_of(const vb::interval& from) {
  return {.duration_ns = field<uint64_t>(from.duration_ns),
          .messages = field<uint64_t>(from.messages)};
}

vb::throughput copy_of(const vb::throughput& from) {
  return {.start_ns = field<uint64_t>(from.start_ns),
          .duration_ns = field<uint64_t>(from.duration_ns),
          .messages = field<uint64_t>(from.messages),
          .peak_per_s = field<double>(from.peak_per_s),
          .intervals = field<std::vector<vb::interval>>(from.intervals)};
}

vb::bandwidth_figures copy_of(const vb::bandwidth_figures& from) {
  return {.messages_per_s = field<double>(from.messages_per_s),
          .peak_messages_per_s = field<double>(from.peak_messages_per_s),
          .bytes_per_s = field<double>(from.bytes_per_s),
          .peak_bytes_per_s = field<double>(from.peak_bytes_per_s),
          .share_of_line_rate = field<std::optional<double>>(from.share_of_line_rate)};
}

vb::traffic copy_of(const vb::traffic& from) {
  return {.warmup = field<uint64_t>(from.warmup),
          .sent = field<uint64_t>(from.sent),
          .delivered = field<std::optional<uint64_t>>(from.delivered),
          .intact_bytes = field<std::optional<uint32_t>>(from.intact_bytes),
          .atomic_counter = field<std::optional<uint64_t>>(from.atomic_counter),
          .at_sender = field<std::optional<vb::throughput>>(from.at_sender),
          .at_receiver = field<std::optional<vb::throughput>>(from.at_receiver),
          .messages_per_s_by_port = field<std::vector<double>>(from.messages_per_s_by_port)};
}

vb::cpu_cost copy_of(const vb::cpu_cost& from) {
  return {.client_ns = field<std::optional<double>>(from.client_ns),
          .server_ns = field<std::optional<double>>(from.server_ns)};
}

vb::row copy_of(const vb::row& from) {
  return {.size = field<uint32_t>(from.size),
          .iterations = field<uint64_t>(from.iterations),
          .latency = field<std::optional<vb::latency_figures>>(from.latency),
          .bandwidth = field<std::optional<vb::bandwidth_figures>>(from.bandwidth),
          .from_client = field<vb::traffic>(from.from_client),
          .from_server = field<std::optional<vb::traffic>>(from.from_server),
          .cpu_share = field<double>(from.cpu_share),
          .counters = field<std::vector<vb::counter>>(from.counters),
          .cpu_per_message = field<vb::cpu_cost>(from.cpu_per_message),
          .round = field<uint32_t>(from.round)};
}

vb::result copy_of(const vb::result& from) {
  return {.variant = field<vb::variant_id>(from.variant),
          .side = field<vb::role>(from.side),
          .exchange = field<std::string>(from.exchange),
          .settings = field<vb::settings>(from.settings),
          .local = field<vb::host>(from.local),
          .peer = field<vb::host>(from.peer),
          .local_address = field<vb::addressing>(from.local_address),
          .peer_address = field<vb::addressing>(from.peer_address),
          .rows = field<std::vector<vb::row>>(from.rows)};
}

vb::rate_cap copy_of(const vb::rate_cap& from) {
  return {.value = field<double>(from.value),
          .unit = field<vb::rate_unit>(from.unit),
          .by = field<vb::rate_limiter>(from.by)};
}

vb::local_end copy_of(const vb::local_end& from) {
  return {.address = field<std::optional<vb::ip_address>>(from.address),
          .ipv6_only = field<bool>(from.ipv6_only)};
}

vb::frame_options copy_of(const vb::frame_options& from) {
  return {.local_mac = field<std::optional<vb::mac_address>>(from.local_mac),
          .remote_mac = field<std::optional<vb::mac_address>>(from.remote_mac),
          .local_ip = field<std::optional<vb::ip_address>>(from.local_ip),
          .remote_ip = field<std::optional<vb::ip_address>>(from.remote_ip),
          .local_port = field<number>(from.local_port),
          .remote_port = field<number>(from.remote_port),
          .tcp = field<bool>(from.tcp),
          .ethertype = field<number>(from.ethertype),
          .hop_limit = field<number>(from.hop_limit),
          .vlan_priority = field<number>(from.vlan_priority),
          .flows = field<number>(from.flows),
          .flows_burst = field<number>(from.flows_burst),
          .typical_packet_size = field<number>(from.typical_packet_size),
          .accepted = field<vb::steering>(from.accepted),
          .forwards = field<bool>(from.forwards)};
}

vb::options copy_of(const vb::options& from) {
  return {.size = field<number>(from.size),
          .all_sizes = field<bool>(from.all_sizes),
          .iterations = field<number>(from.iterations),
          .duration_s = field<number>(from.duration_s),
          .queue_pairs = field<number>(from.queue_pairs),
          .data_validation = field<bool>(from.data_validation),
          .bidirectional = field<bool>(from.bidirectional),
          .margin_s = field<number>(from.margin_s),
          .endless = field<bool>(from.endless),
          .reversed = field<bool>(from.reversed),
          .dual_port = field<bool>(from.dual_port),
          .time_each_port = field<bool>(from.time_each_port),
          .multicast = field<bool>(from.multicast),
          .warm_whole_queue = field<bool>(from.warm_whole_queue),
          .rate_limit = field<std::optional<vb::rate_cap>>(from.rate_limit),
          .burst_size = field<number>(from.burst_size),
          .latency_gap_us = field<number>(from.latency_gap_us),
          .threads = field<number>(from.threads),
          .rounds = field<number>(from.rounds),
          .taper_bytes = field<number>(from.taper_bytes),
          .tx_depth = field<number>(from.tx_depth),
          .rx_depth = field<number>(from.rx_depth),
          .post_list = field<number>(from.post_list),
          .signal_interval = field<number>(from.signal_interval),
          .inline_size = field<number>(from.inline_size),
          .outstanding_reads = field<number>(from.outstanding_reads),
          .mtu = field<number>(from.mtu),
          .use_old_post_send = field<bool>(from.use_old_post_send),
          .timeout_s = field<number>(from.timeout_s),
          .shared_receives = field<bool>(from.shared_receives),
          .receive_list = field<number>(from.receive_list),
          .poll_batch = field<number>(from.poll_batch),
          .events = field<bool>(from.events),
          .service_level = field<number>(from.service_level),
          .traffic_class = field<number>(from.traffic_class),
          .type_of_service = field<number>(from.type_of_service),
          .ack_timeout = field<number>(from.ack_timeout),
          .retry_count = field<number>(from.retry_count),
          .flow_labels = field<std::vector<uint32_t>>(from.flow_labels),
          .multicast_group = field<std::optional<vb::gid>>(from.multicast_group),
          .pattern = field<std::vector<uint8_t>>(from.pattern),
          .keep_locks = field<bool>(from.keep_locks),
          .device = field<std::string>(from.device),
          .device_port = field<number>(from.device_port),
          .gid_index = field<number>(from.gid_index),
          .control_port = field<number>(from.control_port),
          .max_memory = field<number>(from.max_memory),
          .time_limit_s = field<number>(from.time_limit_s),
          .token = field<std::string>(from.token),
          .control_end = field<vb::local_end>(from.control_end),
          .prefer_ipv6_gid = field<bool>(from.prefer_ipv6_gid),
          .force_link = field<std::optional<vb::link_layer>>(from.force_link),
          .pkey_index = field<number>(from.pkey_index),
          .peer_lid = field<number>(from.peer_lid),
          .completion_vector = field<number>(from.completion_vector),
          .region_per_queue_pair = field<bool>(from.region_per_queue_pair),
          .huge_pages = field<bool>(from.huge_pages),
          .on_demand_paging = field<bool>(from.on_demand_paging),
          .strict_ordering = field<bool>(from.strict_ordering),
          .mapped_file = field<std::string>(from.mapped_file),
          .mapped_offset = field<number>(from.mapped_offset),
          .cores = field<std::vector<uint32_t>>(from.cores),
          .numa_node = field<number>(from.numa_node),
          .ignore_numa = field<bool>(from.ignore_numa),
          .keep_samples = field<bool>(from.keep_samples),
          .counters = field<std::vector<std::string>>(from.counters),
          .explain_validation = field<bool>(from.explain_validation),
          .wait_before_teardown_s = field<number>(from.wait_before_teardown_s),
          .frames = field<vb::frame_options>(from.frames),
          .allocator = field<std::pmr::memory_resource*>(from.allocator),
          .stop = field<std::stop_token>(from.stop),
          .on_listening = field<std::function<void(uint16_t)>>(from.on_listening),
          .on_connected = field<std::function<void(const vb::result&)>>(from.on_connected),
          .on_row = field<std::function<void(const vb::result&, const vb::row&)>>(from.on_row),
          .on_notice = field<std::function<void(std::string_view)>>(from.on_notice)};
}

vb::own_queue_pair copy_of(const vb::own_queue_pair& from) {
  return {.qp = field<ibv_qp*>(from.qp),
          .memory = field<std::span<std::byte>>(from.memory),
          .lkey = field<uint32_t>(from.lkey),
          .remote_address = field<uint64_t>(from.remote_address),
          .rkey = field<uint32_t>(from.rkey),
          .remote_ah = field<ibv_ah*>(from.remote_ah),
          .remote_qpn = field<uint32_t>(from.remote_qpn),
          .remote_qkey = field<uint32_t>(from.remote_qkey),
          .extended_posting = field<bool>(from.extended_posting)};
}

vb::workload copy_of(const vb::workload& from) {
  return {.size = field<number>(from.size),
          .iterations = field<number>(from.iterations),
          .tx_depth = field<number>(from.tx_depth),
          .post_list = field<number>(from.post_list),
          .signal_interval = field<number>(from.signal_interval),
          .inline_size = field<number>(from.inline_size),
          .timeout_s = field<number>(from.timeout_s),
          .stop = field<std::stop_token>(from.stop)};
}

}  // namespace released
// NOLINTEND(misc-use-internal-linkage)
