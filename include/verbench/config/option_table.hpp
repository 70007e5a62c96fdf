#pragma once
// The one table of options. Range and support checks, merging, the wire record, the programs'
// flags, help and notices, and the keys in a result's JSON all follow from it.
//
// To add an option, add its field to `options` and its entry here. If the client sends the option,
// it takes the next free wire slot. A slot is never reused.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <verbench/config/option_descriptor.hpp>
#include <verbench/os/cpu_set.hpp>

namespace verbench {
namespace detail::option_entries {

using enum help_section;

constexpr option_sharing client(std::uint8_t slot) { return {option_owner::client, slot}; }
constexpr option_sharing either(std::uint8_t slot) { return {option_owner::either, slot}; }
constexpr option_sharing local_but_sent(std::uint8_t slot) { return {option_owner::local, slot}; }
inline constexpr option_sharing local{option_owner::local, std::nullopt};
/// For another spelling of an option, which travels in that option's slot.
inline constexpr option_sharing either_as_another{option_owner::either, std::nullopt};

constexpr std::uint64_t neutral(std::uint64_t value) { return value; }

constexpr option_flag never_ignored(option_flag flag) {
  flag.never_ignored = true;
  return flag;
}

// clang-format off
inline constexpr test_set
  all_tests   {.latency = true,  .bandwidth = true,  .bursts = true,  .flow_rules = true},
  with_traffic{.latency = true,  .bandwidth = true,  .bursts = true,  .flow_rules = false},
  not_bursts  {.latency = true,  .bandwidth = true,  .bursts = false, .flow_rules = true},
  plain_tests {.latency = true,  .bandwidth = true,  .bursts = false, .flow_rules = false},
  with_samples{.latency = true,  .bandwidth = false, .bursts = true,  .flow_rules = true},
  latency     {.latency = true,  .bandwidth = false, .bursts = false, .flow_rules = false},
  streams     {.latency = false, .bandwidth = true,  .bursts = true,  .flow_rules = false},
  bandwidth   {.latency = false, .bandwidth = true,  .bursts = false, .flow_rules = false},
  bursts      {.latency = false, .bandwidth = false, .bursts = true,  .flow_rules = false},
  flow_rules  {.latency = false, .bandwidth = false, .bursts = false, .flow_rules = true};

inline constexpr verb_set
  all_verbs        {[](verb_kind) { return true; }, "", ""},
  with_receives    {consumes_recv, "sends and writes with immediate", "in a test that posts no receives"},
  sends_and_writes {[](verb_kind v) { return is_send(v) || is_write(v); }, "sends and writes", "on reads and atomics"},
  write_imm_only   {[](verb_kind v) { return v == verb_kind::write_imm; }, "writes with immediate", "without --write_with_imm"},
  reads_and_atomics{is_read_or_atomic, "reads and atomics", "on sends and writes"},
  not_atomics      {[](verb_kind v) { return !is_atomic(v); }, "sends, writes and reads", "on atomics"},
  one_verb         {[](verb_kind) { return true; }, "tests of one verb", "in a mix", false},
  one_payload      {[](verb_kind v) { return !is_atomic(v); }, "tests of sends, of writes and of reads", "on atomics and mixes", false},
  mixes            {[](verb_kind v) { return v == verb_kind::mix; }, "mixes", "outside a mix"};

constexpr bool all_types     (const transport_traits& /*type*/) { return true; }
constexpr bool not_raw       (const transport_traits& type) { return !type.ethernet_frames; }
constexpr bool raw           (const transport_traits& type) { return type.ethernet_frames; }
constexpr bool like_rc       (const transport_traits& type) { return type.like_rc(); }
constexpr bool dc            (const transport_traits& type) { return type.kind == connection_kind::dc; }
constexpr bool srd           (const transport_traits& type) { return type.kind == connection_kind::srd; }
constexpr bool not_srd       (const transport_traits& type) { return !srd(type); }
constexpr bool with_srq      (const transport_traits& type) { return type.srq != srq_use::never; }
constexpr bool with_multicast(const transport_traits& type) { return type.multicast; }

inline constexpr protocol_set
  all_protocols  {.verbench = true,  .perftest = true,  .standalone = true},
  with_control   {.verbench = true,  .perftest = true,  .standalone = false},
  not_perftest   {.verbench = true,  .perftest = false, .standalone = true},
  verbench_only  {.verbench = true,  .perftest = false, .standalone = false},
  standalone_only{.verbench = false, .perftest = false, .standalone = true};

// {field, name, owner(wire slot), {tests, verbs, connection types, protocols}, {range}, {JSON key, setting},
//  {section of --help, letter, long flag, argument, help}}
inline constexpr auto option_table = std::to_array<option_descriptor>({
  {&options::device, "device", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {},
   {device, 'd', "ib-dev", "NAME", "RDMA device, such as mlx5_0; soft0 is the embedded software device; a bandwidth test runs on several at once with mlx5_0,mlx5_1, all, or ^mlx5_2 for all but that one (default: the fastest active device that reaches the peer)"}},
  {&options::device_port, "device_port", local, {all_tests, all_verbs, all_types, all_protocols}, {1, 255}, {},
   {device, 'i', "ib-port", "N", "Port of the RDMA device (default: an active port)"}},
  {&options::peer_device, "peer_device", client(49), {with_traffic, all_verbs, all_types, verbench_only}, {}, {},
   never_ignored({device, 0, "peer_device", "NAME[:PORT]", "RDMA device for the server to use, or one for each device in the list of -d; auto is the device on the same rail, even if that is slow or down (default: auto with several NICs, or else the fastest device that can be reached)"})},
  {&options::gid_index, "gid_index", local, {with_traffic, all_verbs, not_raw, all_protocols}, {0, 255}, {},
   {device, 'x', "gid-index", "N", "GID index, which on RoCE selects the IP address and RoCE version (default: a GID that matches the peer's; none on InfiniBand)"}},
  {&options::prefer_ipv6_gid, "prefer_ipv6_gid", local, {with_traffic, all_verbs, not_raw, all_protocols}, {}, {},
   {device, 0, "ipv6", "", "Prefer an IPv6 GID to an IPv4 GID"}},
  {&options::force_link, "force_link", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {},
   {device, 0, "force-link", "IB|Ethernet", "Treat the port's link layer as InfiniBand or Ethernet, whatever the port reports"}},
  {&options::dual_port, "dual_port", client(18), {bandwidth, one_verb, not_raw, with_control}, {}, {"dual_port", &settings::dual_port},
   {device, 'O', "dualport", "", "Use two ports of the device, with -q QPs on each port"}},

  {&options::control_port, "control_port", local, {with_traffic, all_verbs, all_types, with_control}, {0, 65535}, {},
   {control, 'p', "port", "N", "TCP or rdma_cm port of the control connection; with 0 the server picks a free port and prints it (default: 18515)"}},
  {&local_end::address, "control_end.address", local, {with_traffic, all_verbs, not_raw, with_control}, {}, {},
   {control, 0, "bind_source_ip", "ADDRESS", "Bind the control connection to this local IP address"}},
  {&local_end::ipv6_only, "control_end.ipv6_only", local, {with_traffic, all_verbs, not_raw, with_control}, {}, {},
   {control, 0, "ipv6-addr", "", "Use only IPv6 for the control connection"}},
  {&options::token, "token", local_but_sent(41), {with_traffic, all_verbs, all_types, verbench_only}, {}, {},
   {control, 0, "token-file", "FILE", "File with a shared secret; a server that has one accepts only clients that send the same secret"}},
  {&options::timeout_s, "timeout_s", either(13), {with_traffic, all_verbs, all_types, all_protocols}, {1, day_s}, {},
   {control, 0, "timeout", "SECONDS", "Fail after this many seconds without progress; for large messages, verbench waits this long again for each 64 MiB of -s times -Q times -q (default: 10)"}},
  {&options::connect_timeout_s, "connect_timeout_s", local, {with_traffic, all_verbs, all_types, with_control}, {1, day_s}, {},
   {control, 0, "connect_timeout", "SECONDS", "How long a client retries until the server answers (default: 10), and how long a server waits for a new connection's request (default: 5)"}},

  {&options::size, "size", client(0), {with_traffic, one_verb, all_types, all_protocols}, {1, (1U << 31) - 1}, {"sizes_bytes", &settings::sizes},
   {test, 's', "size", "BYTES", "Message size in bytes, or with a suffix K, M or G for powers of 1024"}},
  {&options::sizes, "sizes", client(51), {with_traffic, one_payload, not_raw, verbench_only}, {1, (1U << 31) - 1}, {}, {}},
  {&options::sges, "sges", client(52), {plain_tests, not_atomics, not_raw, verbench_only}, {1, 256, neutral(1)}, {"sges", &settings::sges},
   never_ignored({test, 0, "sge", "N", "Split the local buffer of each request over N scatter entries (SGEs), with gaps between them (default: 1)"})},
  {&options::all_sizes, "all_sizes", client(1), {with_traffic, one_verb, not_raw, with_control}, {}, {},
   never_ignored({test, 'a', "all", "", "Sweep the message size over all powers of two from 2 bytes to 8M"})},
  {&options::iterations, "iterations", client(2), {all_tests, all_verbs, all_types, all_protocols}, {1, 1ULL << 40}, {"iterations", &settings::iterations},
   {test, 'n', "iters", "N", "Number of iterations: the messages that each QP sends of each size"}},
  {&options::taper_bytes, "taper_bytes", client(40), {with_traffic, one_verb, not_raw, verbench_only}, {1, 1ULL << 60}, {"taper_bytes", &settings::taper_bytes},
   never_ignored({test, 0, "taper", "BYTES", "Shorten a sweep: lower -n so that a QP sends at most this many bytes of each size, but at least 10 messages"})},
  {&options::rounds, "rounds", client(39), {with_traffic, all_verbs, all_types, verbench_only}, {1, 1000}, {"rounds", &settings::rounds},
   {test, 0, "repeat", "N", "Measure every message size N times on the same QPs, so that verbench compare can estimate the noise (default: 1)"}},
  {&options::duration_s, "duration_s", client(3), {not_bursts, all_verbs, all_types, all_protocols}, {1, 365 * day_s}, {"duration_s", &settings::duration_s},
   {test, 'D', "duration", "SECONDS", "Run each message size for this many seconds instead of -n iterations"}},
  {&options::margin_s, "margin_s", client(15), {not_bursts, one_verb, all_types, all_protocols}, {0, 365 * day_s}, {"margin_s", &settings::margin_s},
   {test, 'f', "margin", "SECONDS", "Seconds left unmeasured at the start, and again at the end, of a -D run (default: a quarter of -D, rounded down)"}},
  {&options::endless, "endless", client(16), {plain_tests, all_verbs, all_types, all_protocols}, {}, {"endless", &settings::endless},
   {test, 0, "run_infinitely", "", "Run until interrupted, and print a result every -D seconds (default: every 5 seconds)"}},
  {&options::queue_pairs, "queue_pairs", client(4), {plain_tests, all_verbs, all_types, all_protocols}, {1, 16384, neutral(1)}, {"queue_pairs", &settings::queue_pairs},
   {test, 'q', "qp", "N", "Number of queue pairs, or QPs (default: 1)"}},
  {&options::threads, "threads", client(37), {with_traffic, all_verbs, not_raw, verbench_only}, {1, 256}, {"threads", &settings::threads},
   never_ignored({test, 0, "threads", "N", "Run on N pinned threads; each thread has its own QPs, CQs and buffers"})},
  {&options::bidirectional, "bidirectional", client(5), {bandwidth, one_verb, all_types, all_protocols}, {}, {"bidirectional", &settings::bidirectional},
   {test, 'b', "bidirectional", "", "Measure bidirectional bandwidth: both sides send at once"}},
  {&options::reversed, "reversed", client(17), {with_traffic, one_verb, not_raw, with_control}, {}, {"reversed", &settings::reversed},
   never_ignored({test, 0, "reversed", "", "Reverse the direction: the server initiates the traffic instead of the client"})},
  {&options::multicast, "multicast", client(20), {with_traffic, one_verb, with_multicast, all_protocols}, {}, {"multicast", &settings::multicast},
   {test, 'g', "mcg", "", "Send to a multicast group; implies -c UD"}},
  {&options::multicast_group, "multicast_group", either(35), {with_traffic, one_verb, with_multicast, all_protocols}, {}, {},
   {test, 'M', "MGID", "GROUP", "Multicast GID, as 16 bytes separated by colons or as an IP address; implies -g"}},
  {&options::warm_whole_queue, "warm_whole_queue", client(21), {with_traffic, all_verbs, not_raw, all_protocols}, {}, {},
   {test, 0, "perform_warm_up", "", "Lengthen the warm-up to at least one full send queue, which is -t messages"}},
  {&options::latency_gap_us, "latency_gap_us", client(24), {latency, all_verbs, all_types, all_protocols}, {0, 1'000'000, neutral(0)}, {},
   {test, 0, "latency_gap", "MICROSECONDS", "Busy-wait this long before each message; the wait is not part of the latency (default: 0)"}},
  {&options::nic_timestamps, "nic_timestamps", client(46), {latency, all_verbs, not_raw, verbench_only}, {}, {"nic_timestamps", &settings::nic_timestamps},
   never_ignored({test, 0, "nic_timestamps", "", "Use the NIC's completion timestamps to report the delay from each completion to its poll and, on UD, the network's round trip without the hosts' time"})},
  {&options::burst_size, "burst_size", client(23), {streams, one_verb, all_types, all_protocols}, {1, 1 << 20, neutral(1)}, {"burst_size", &settings::burst_size},
   {test, 0, "burst_size", "N", "Messages sent back to back in each burst"}},
  {&options::reply_every, "reply_every", client(48), {bursts, all_verbs, raw, not_perftest}, {1, 1 << 20}, {"reply_every", &settings::reply_every},
   {test, 0, "reply_every", "N", "The server replies to every Nth frame, and each reply gives one sample (default: 1)"}},
  {&options::rate_limit, "rate_limit", client(22), {with_traffic, one_verb, all_types, all_protocols}, {}, {},
   {test, 0, "rate_limit", "RATE", "Limit each side's send rate, in Gb/s or in the unit of --rate_units"}},

  {&options::tx_depth, "tx_depth", either(6), {with_traffic, all_verbs, all_types, all_protocols}, {1, 15000}, {"tx_depth", &settings::tx_depth},
   {queues, 't', "tx-depth", "N", "Send queue depth of each QP"}},
  {&options::rx_depth, "rx_depth", either(7), {with_traffic, with_receives, all_types, all_protocols}, {1, 16384, neutral(1)}, {"rx_depth", &settings::rx_depth},
   {queues, 'r', "rx-depth", "N", "Receive queue depth: receive WRs kept posted on each QP"}},
  {&options::inline_size, "inline_size", either(10), {with_traffic, sends_and_writes, all_types, all_protocols}, {0, 1024, neutral(0)}, {"inline_bytes", &settings::inline_size},
   {queues, 'I', "inline_size", "BYTES", "Largest message to send as inline data, copied into the WR"}},
  {&options::post_list, "post_list", either(8), {streams, all_verbs, all_types, all_protocols}, {1, 15000, neutral(1)}, {"post_list", &settings::post_list},
   {queues, 'l', "post_list", "N", "Post N send WRs at a time, with one doorbell (default: 1)"}},
  {&options::receive_list, "receive_list", either(26), {streams, with_receives, all_types, all_protocols}, {1, 16384, neutral(1)}, {"receive_list", &settings::receive_list},
   {queues, 0, "recv_post_list", "N", "Post N receive WRs at a time (default: 1)"}},
  {&options::signal_interval, "signal_interval", either(9), {streams, all_verbs, not_srd, all_protocols}, {1, 1024, neutral(1)}, {"signal_interval", &settings::signal_interval},
   {queues, 'Q', "cq-mod", "N", "CQ moderation: ask for a completion on every Nth send WR (default: -l if above 1; else 100, or 1 for messages above 8K; always 1 on EFA)"}},
  {&options::poll_batch, "poll_batch", either(27), {streams, all_verbs, all_types, all_protocols}, {1, 65535, neutral(1)}, {},
   {queues, 0, "cqe_poll", "N", "Completions (CQEs) to ask for in each poll of the CQ (default: as many as the queue holds)"}},
  {&options::outstanding_reads, "outstanding_reads", local, {with_traffic, reads_and_atomics, like_rc, all_protocols}, {1, 255}, {"outstanding_reads", &settings::outstanding_reads},
   {queues, 'o', "outs", "N", "Maximum outstanding reads or atomics on each QP; the lower of both sides' values is used (default: the devices' limit)"}},
  {&options::shared_receives, "shared_receives", either(25), {with_traffic, all_verbs, with_srq, all_protocols}, {}, {"shared_receives", &settings::shared_receives},
   {queues, 0, "use-srq", "", "Attach the QPs to one shared receive queue (SRQ)"}},
  {&options::log_dci_streams, "log_dci_streams", client(43), {with_traffic, all_verbs, dc, all_protocols}, {0, 15}, {"log_dci_streams", &settings::log_dci_streams},
   {queues, 0, "log_dci_streams", "N", "With -c DC, give each DC initiator (DCI) 2^N streams; WRs are ordered only within a stream (default: 0)"}},
  {&options::log_active_dci_streams, "log_active_dci_streams", client(44), {with_traffic, all_verbs, dc, all_protocols}, {0, 15}, {"log_active_dci_streams", &settings::log_active_dci_streams},
   {queues, 0, "log_active_dci_streams", "N", "Post on the first 2^N streams of --log_dci_streams in turn (default: on all of them)"}},
  {&options::unsolicited_writes, "unsolicited_writes", client(45), {with_traffic, write_imm_only, srd, all_protocols}, {}, {"unsolicited_writes", &settings::unsolicited_writes},
   never_ignored({queues, 0, "unsolicited_write", "", "With -c SRD, let each write with immediate complete at its target without consuming a receive WR"})},
  {&options::events, "events", either(28), {plain_tests, all_verbs, all_types, all_protocols}, {}, {"events", &settings::completion_vector},
   {queues, 'e', "events", "", "Sleep on CQ events instead of busy-polling for completions"}},
  {&options::completion_vector, "completion_vector", local, {plain_tests, all_verbs, all_types, all_protocols}, {0, 2048}, {},
   {queues, 'X', "vector", "N", "Completion vector (interrupt) for the CQ events of -e (default: 0)"}},
  {&options::use_old_post_send, "use_old_post_send", either(12), {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {queues, 0, "use_old_post_send", "", "Post with ibv_post_send even if the device supports the ibv_wr_* API; the same as --posting post_send"}},
  {&options::posting, "posting", either(42), {plain_tests, all_verbs, all_types, all_protocols}, {0, 3, neutral(0)}, {},
   {queues, 0, "posting", "API", "How to post: post_send (ibv_post_send), wr (ibv_wr_*), or direct, which writes mlx5 WQEs by hand (default: auto, which is wr where it works, and never direct)"}},
  {&options::keep_locks, "keep_locks", either(38), {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {queues, 0, "keep_locks", "", "Keep the provider's locks on: use no thread domain and no single-threaded CQ"}},
  {&options::in_order_placement, "in_order_placement", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {queues, 0, "no_enhanced_reorder", "", "Turn off the out-of-order placement of data, which is on for RC, XRC and DC if both NICs have it; older perftest calls this --no_ddp", "no_ddp"}},

  {&options::mtu, "mtu", either(11), {with_traffic, all_verbs, not_srd, all_protocols}, {64, 9600}, {"mtu_bytes", &settings::mtu},
   {path, 'm', "mtu", "BYTES", "Upper limit on the MTU in bytes; the lower of the two sides' limits is used"}},
  {&options::service_level, "service_level", either(29), {with_traffic, all_verbs, all_types, all_protocols}, {0, 15}, {"service_level", &settings::service_level},
   {path, 'S', "sl", "N", "Service level (SL), which selects the priority of the packets (default: 0)"}},
  {&options::dscp, "dscp", either_as_another, {with_traffic, all_verbs, all_types, all_protocols}, {0, 63}, {},
   {path, 0, "dscp", "N", "DSCP of the packets, such as 26, which on RoCE usually selects their priority; sets the traffic class to N x 4, and leaves the ECN bits to the NIC"}},
  {&options::traffic_class, "traffic_class", either(30), {with_traffic, all_verbs, all_types, all_protocols}, {0, 255}, {},
   {path, 0, "tclass", "N", "Traffic class byte of the packets, which in an IP header is DSCP x 4 + ECN"}},
  {&options::type_of_service, "type_of_service", either(31), {with_traffic, all_verbs, all_types, all_protocols}, {0, 255}, {"type_of_service", &settings::type_of_service},
   {path, 'T', "tos", "N", "Type of service (ToS) byte of the packets; the same header field as --tclass"}},
  {&options::flow_labels, "flow_labels", either(34), {with_traffic, all_verbs, all_types, all_protocols}, {0, 0xfffff}, {},
   {path, 0, "flow_label", "LIST", "Flow labels for the packet headers, assigned to the QPs in turn, such as 1,2,8-11"}},
  {&options::ack_timeout, "ack_timeout", either(32), {with_traffic, all_verbs, like_rc, all_protocols}, {0, 31, neutral(14)}, {},
   {path, 'u', "qp-timeout", "N", "ACK timeout of RC, XRC and DC QPs: retransmit after 4.096 us x 2^N (default: 14, which is 67 ms)"}},
  {&options::retry_count, "retry_count", either(33), {with_traffic, all_verbs, like_rc, all_protocols}, {0, 7, neutral(7)}, {},
   {path, 0, "retry_count", "N", "How many times an RC, XRC or DC QP retransmits after an ACK timeout before the QP fails, from 0 to 7 (default: 7)"}},
  {&options::pkey_index, "pkey_index", local, {with_traffic, all_verbs, not_raw, all_protocols}, {0, 65535}, {"pkey_index", &settings::pkey_index},
   {path, 0, "pkey_index", "N", "Index of the partition key (P_Key) in the port's table (default: 0)"}},
  {&options::peer_lid, "peer_lid", local, {with_traffic, all_verbs, not_raw, all_protocols}, {1, 0xbfff}, {},
   {path, 0, "dlid", "LID", "Destination LID to send to on InfiniBand, instead of the LID that the peer reports"}},

  {&frame_options::local_mac, "frames.local_mac", local, {all_tests, all_verbs, raw, not_perftest}, {}, {},
   {frames, 'B', "source_mac", "MAC", "This side's MAC address", "local_mac"}},
  {&frame_options::remote_mac, "frames.remote_mac", local, {all_tests, all_verbs, raw, standalone_only}, {}, {},
   {frames, 'E', "dest_mac", "MAC", "The peer's MAC address; required on a side that sends", "remote_mac"}},
  {&frame_options::local_ip, "frames.local_ip", local, {all_tests, all_verbs, raw, standalone_only}, {}, {},
   {frames, 0, "local_ip", "ADDRESS", "This side's IP address; --local_ip and --remote_ip are an alternative to -j and -J"}},
  {&frame_options::remote_ip, "frames.remote_ip", local, {all_tests, all_verbs, raw, standalone_only}, {}, {},
   {frames, 0, "remote_ip", "ADDRESS", "The peer's IP address; requires --local_ip"}},
  {&frame_options::local_port, "frames.local_port", local, {all_tests, all_verbs, raw, standalone_only}, {}, {},
   {frames, 0, "local_port", "N", "This side's UDP or TCP port; --local_port and --remote_port are an alternative to -k and -K"}},
  {&frame_options::remote_port, "frames.remote_port", local, {all_tests, all_verbs, raw, standalone_only}, {}, {},
   {frames, 0, "remote_port", "N", "The peer's UDP or TCP port; requires --local_port"}},
  {&frame_options::tcp, "frames.tcp", local, {all_tests, all_verbs, raw, standalone_only}, {}, {},
   {frames, 0, "tcp", "", "Give the frames a TCP header instead of a UDP header"}},
  {&frame_options::ethertype, "frames.ethertype", local, {all_tests, all_verbs, raw, standalone_only}, {0, 0xffff}, {},
   {frames, 'Y', "ethertype", "N", "EtherType of the frames to send and to accept (default: IP's, or the length in a frame without an IP header)"}},
  {&frame_options::hop_limit, "frames.hop_limit", local, {with_traffic, all_verbs, raw, standalone_only}, {0, 255}, {},
   {frames, 'L', "hop_limit", "N", "IPv4 time to live (TTL) or IPv6 hop limit of the frames (default: 64)"}},
  {&frame_options::vlan_priority, "frames.vlan_priority", local, {with_traffic, all_verbs, raw, standalone_only}, {0, 8}, {},
   {frames, 0, "vlan_pcp", "N", "Tag the frames for VLAN 1 with this priority (PCP), 0 to 7; 8 cycles through all priorities"}},
  {&frame_options::flows, "frames.flows", local, {with_traffic, all_verbs, raw, standalone_only}, {1, 65536}, {},
   {frames, 0, "flows", "N", "Number of UDP or TCP flows; each further flow adds 1 to both port numbers (default: 1)"}},
  {&frame_options::flows_burst, "frames.flows_burst", local, {with_traffic, all_verbs, raw, standalone_only}, {1, 65536}, {},
   {frames, 0, "flows_burst", "N", "Frames to send on one of the --flows before moving to the next flow (default: 1)"}},
  {&frame_options::forwards, "frames.forwards", local, {bandwidth, all_verbs, raw, standalone_only}, {}, {"forwarding", &settings::forwarding},
   {frames, 'v', "mac_fwd", "", "MAC forwarding: send each received frame back to the peer, which must run with -b"}},
  {&frame_options::typical_packet_size, "frames.typical_packet_size", local, {bandwidth, all_verbs, raw, standalone_only}, {0, 0xffff}, {},
   {frames, 0, "typical_pkt_size", "BYTES", "Typical packet size, as a hint to the NIC's packet pacing with --rate_limit_type PP"}},

  {&options::pattern, "pattern", either(36), {with_traffic, one_payload, all_types, all_protocols}, {}, {},
   {memory, 0, "payload_file_path", "FILE", "Repeat this file's pattern through each message; the file holds up to 4096 32-bit hexadecimal words, separated by commas or spaces"}},
  {&options::data_validation, "data_validation", client(14), {with_traffic, all_verbs, not_raw, verbench_only}, {}, {"data_validation", &settings::data_validation},
   never_ignored({memory, 0, "data_validation", "", "Check every byte of every message; the run pauses for the check after each batch of messages"})},
  {&options::explain_validation, "explain_validation", local, {with_traffic, all_verbs, not_raw, verbench_only}, {}, {},
   never_ignored({memory, 0, "data_validation_debug", "", "Turn on --data_validation, and print a line on stderr for each batch that is checked"})},
  {&options::working_set_bytes, "working_set_bytes", client(53), {plain_tests, all_verbs, not_raw, verbench_only}, {1, 1ULL << 44}, {"working_set_bytes", &settings::working_set_bytes},
   never_ignored({memory, 0, "working_set", "BYTES", "Spread the messages of all QPs over this much memory on each side, to show the NIC's cache misses (default: about a page or one message for each QP)"})},
  {&options::access, "access", client(54), {plain_tests, all_verbs, not_raw, verbench_only}, {}, {},
   never_ignored({memory, 0, "access", "sequential|random|zipf", "Order in which messages use the memory of --working_set; with zipf, a few addresses get most of them (default: random with --working_set)"})},
  {&options::regions, "regions", client(55), {plain_tests, all_verbs, not_raw, verbench_only}, {1, 16384, neutral(1)}, {"regions", &settings::regions},
   never_ignored({memory, 0, "regions", "N", "Register the working set as N memory regions (MRs) of equal size, and spread the messages over all of them (default: 1)"})},
  {&options::seed, "seed", client(56), {plain_tests, all_verbs, not_raw, verbench_only}, {0, (1ULL << 53) - 1}, {"seed", &settings::seed},
   never_ignored({memory, 0, "seed", "N", "Seed for the addresses of --working_set and for a mix's order and arrival times; the same seed gives the same requests (default: 1)"})},
  {&options::region_per_queue_pair, "region_per_queue_pair", local, {with_traffic, one_verb, all_types, all_protocols}, {}, {},
   {memory, 0, "mr_per_qp", "", "Register a separate memory region (MR) for each QP"}},
  {&options::huge_pages, "huge_pages", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {memory, 0, "use_hugepages", "", "Allocate the buffers from huge pages of 2M, or else of the system's default size"}},
  {&options::on_demand_paging, "on_demand_paging", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {memory, 0, "odp", "", "Register the buffers with on-demand paging (ODP) instead of pinning them"}},
  {&options::mapped_file, "mapped_file", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {memory, 0, "mmap", "FILE", "Map this file as the buffers; the run overwrites the file's contents"}},
  {&options::mapped_offset, "mapped_offset", local, {with_traffic, all_verbs, all_types, all_protocols}, {0, 1ULL << 60}, {},
   {memory, 0, "mmap-offset", "BYTES", "Offset in the --mmap file at which the buffers start (default: 0)"}},
  {&options::strict_ordering, "strict_ordering", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {memory, 0, "disable_pcie_relaxed", "", "Register the buffers without PCIe relaxed ordering"}},
  {&options::max_memory, "max_memory", local, {with_traffic, all_verbs, all_types, all_protocols}, {1, 1ULL << 60}, {},
   {memory, 0, "max_memory", "BYTES", "Refuse a test whose buffers and queues need more memory than this (default: 8G on a server, no limit on a client)"}},
  {&options::cores, "cores", local, {all_tests, all_verbs, all_types, all_protocols}, {0, max_cpus - 1}, {},
   {memory, 0, "pin_cores", "LIST", "Set the CPU affinity to these cores, such as 0-3,8"}},
  {&options::numa_node, "numa_node", local, {all_tests, all_verbs, all_types, all_protocols}, {0, 1023}, {},
   {memory, 0, "numa_node", "N", "Run on this NUMA node (default: the device's node, unless the process already has a CPU affinity)"}},
  {&options::ignore_numa, "ignore_numa", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {},
   {memory, 0, "disable_numa", "", "Do not bind the process to the device's NUMA node"}},
  {&options::wait_before_teardown_s, "wait_before_teardown_s", local, {all_tests, all_verbs, all_types, all_protocols}, {0, day_s}, {},
   {memory, 0, "wait_destroy", "SECONDS", "Wait this long after the run before destroying the QPs and MRs (default: 0)"}},

  {&options::cuda_gpu, "cuda_gpu", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {gpu, 0, "use_cuda", "GPU", "Keep the messages in the memory of this CUDA GPU: a number, or auto for the GPU nearest the NIC; tries dma-buf, then peer memory"}},
  {&options::cuda_bus_id, "cuda_bus_id", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {gpu, 0, "use_cuda_bus_id", "PCI_ADDRESS", "Keep the messages in the memory of the CUDA GPU at this PCI address, such as 0000:3b:00.0"}},
  {&options::cuda_dmabuf, "cuda_dmabuf", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {gpu, 0, "use_cuda_dmabuf", "", "Register the CUDA memory as a dma-buf, and fail instead of trying peer memory"}},
  {&options::cuda_pcie_mapping, "cuda_pcie_mapping", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {gpu, 0, "use_cuda_pcie_mapping", "", "Register the CUDA memory as a dma-buf that is mapped through PCIe (BAR1), not through a Grace CPU's link"}},
  {&options::data_direct, "data_direct", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {gpu, 0, "use_data_direct", "", "Register the CUDA memory as a dma-buf through the NIC's Data Direct function, which sits beside the GPU"}},
  {&options::cuda_memory_type, "cuda_memory_type", local, {with_traffic, all_verbs, all_types, all_protocols}, {0, 4}, {},
   {gpu, 0, "cuda_mem_type", "N", "Kind of CUDA memory: 0 is device memory, 1 is managed memory, and 4 is the plain heap; 1 and 4 need --odp (default: 0)"}},
  {&options::rocm_gpu, "rocm_gpu", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {gpu, 0, "use_rocm", "GPU", "Keep the messages in the memory of this ROCm GPU: a number, or auto for the GPU nearest the NIC; tries dma-buf, then peer memory"}},
  {&options::rocm_dmabuf, "rocm_dmabuf", local, {with_traffic, all_verbs, all_types, all_protocols}, {}, {},
   {gpu, 0, "use_rocm_dmabuf", "", "Register the ROCm memory as a dma-buf, and fail instead of trying peer memory"}},
  {&options::peer_memory, "peer_memory", client(47), {with_traffic, all_verbs, all_types, verbench_only}, {}, {},
   {gpu, 0, "peer_memory", "MEMORY", "Memory for the server's messages: host, cuda:GPU or rocm:GPU, where GPU is a number, a PCI address or auto (default: the server's own choice)"}},

  {&options::mix, "mix", client(57), {bandwidth, mixes, not_raw, verbench_only}, {}, {},
   never_ignored({mix, 0, "op", "VERB:SIZE[:WEIGHT]", "Add a class of requests, such as read:64:90; VERB is read, write, write_imm, send, send_imm, fetch_add or compare_swap; repeat the flag, or use commas, for up to 16 classes"})},
  {&options::load_per_s, "load_per_s", client(58), {bandwidth, mixes, not_raw, verbench_only}, {1, 1'000'000'000'000}, {},
   never_ignored({mix, 0, "load", "RATE|sweep", "Offer RATE requests per second, such as 500k or 2M, and time each request from when it was due; sweep finds the highest rate and steps up to it (default: a closed loop that keeps -t requests in flight)"})},
  {&options::load_sweep, "load_sweep", client(59), {bandwidth, mixes, not_raw, verbench_only}, {}, {}, {}},
  {&options::arrivals, "arrivals", client(60), {bandwidth, mixes, not_raw, verbench_only}, {}, {},
   never_ignored({mix, 0, "arrivals", "poisson|fixed", "Gaps between the requests of --load: random, as from many independent clients, or all the same (default: poisson)"})},
  {&options::slo, "slo", client(61), {bandwidth, mixes, not_raw, verbench_only}, {}, {},
   never_ignored({mix, 0, "slo", "pNN=TIME", "Find the highest load that meets a latency objective such as p99=20us, or with --load RATE check that load; exit 3 if the objective is not met"})},
  {&options::probe, "probe", client(62), {bandwidth, mixes, not_raw, verbench_only}, {}, {},
   never_ignored({mix, 0, "probe", "VERB:SIZE", "Time a light stream of reads, writes or atomics, such as read:64, on a QP of its own beside the mix, and on the idle link"})},
  {&options::probe_per_s, "probe_per_s", client(63), {bandwidth, mixes, not_raw, verbench_only}, {1, 10'000'000}, {"probe_per_s", &settings::probe_per_s},
   never_ignored({mix, 0, "probe_rate", "RATE", "Requests per second of --probe (default: 2000, or fewer if that would be over 10 MiB/s)"})},
  {&options::probe_shares_qp, "probe_shares_qp", client(64), {bandwidth, mixes, not_raw, verbench_only}, {}, {},
   never_ignored({mix, 0, "probe_same_qp", "", "Post the requests of --probe on a QP of the mix, behind the mix's requests"})},
  {&options::probe_service_level, "probe_service_level", client(65), {bandwidth, mixes, not_raw, verbench_only}, {0, 15}, {"probe_service_level", &settings::probe_service_level},
   never_ignored({mix, 0, "probe_sl", "N", "Service level (SL) of the QP of --probe (default: that of -S)"})},
  {&options::probe_dscp, "probe_dscp", client(66), {bandwidth, mixes, not_raw, verbench_only}, {0, 63}, {"probe_dscp", &settings::probe_dscp},
   never_ignored({mix, 0, "probe_dscp", "N", "DSCP of the QP of --probe, which on RoCE usually selects its priority (default: that of --dscp)"})},

  {&options::time_each_port, "time_each_port", client(19), {bandwidth, one_verb, not_raw, with_control}, {}, {},
   {output, 0, "report-per-port", "", "With -O, also show the bandwidth of each port"}},
  {&options::counters, "counters", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {},
   {output, 'W', "report-counters", "LIST", "After each result, show how much these port counters rose; each is a path in the port's sysfs folder, a name from ethtool -S, or a pattern, as in counters/port_xmit_data,rx_prio3_pause,*cnp*"}},

  // These have no flag of their own.
  {&options::keep_samples, "keep_samples", local, {with_samples, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {&options::times_flow_rules, "times_flow_rules", local, {flow_rules, all_verbs, raw, standalone_only}, {}, {}, {}},
  {&frame_options::accepted, "frames.accepted", local, {with_traffic, all_verbs, raw, standalone_only}, {}, {}, {}},
  {&options::time_limit_s, "time_limit_s", local, {all_tests, all_verbs, all_types, all_protocols}, {1, 365 * day_s}, {}, {}},
  {&options::shared_start, "shared_start", client(50), {bandwidth, one_verb, not_raw, verbench_only}, {}, {}, {}},
  {{}, "group", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {{}, "allocator", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {{}, "allocate_device_memory", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {{}, "stop", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {{}, "on_listening", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {{}, "on_connected", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {{}, "on_row", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
  {{}, "on_notice", local, {all_tests, all_verbs, all_types, all_protocols}, {}, {}, {}},
});
// clang-format on

constexpr std::size_t entries_named(std::string_view prefix) {
  const auto matches = [&](const option_descriptor& each) { return each.name.starts_with(prefix); };
  return static_cast<std::size_t>(std::ranges::count_if(option_table, matches));
}

struct any_value {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor): it stands in for any field.
};

/// Whether an aggregate has one field for each index, and no more.
template <class Struct, std::size_t... Index>
constexpr bool has_fields(std::index_sequence<Index...> /*indices*/) {
  return requires { Struct{(void(Index), any_value{})...}; } &&
         !requires { Struct{(void(Index), any_value{})..., any_value{}}; };
}

inline constexpr std::size_t frame_entries = entries_named("frames.");
inline constexpr std::size_t control_end_entries = entries_named("control_end.");
inline constexpr std::size_t top_level_fields =
    option_table.size() - (frame_entries - 1) - (control_end_entries - 1);
static_assert(has_fields<options>(std::make_index_sequence<top_level_fields>{}) &&
                  has_fields<frame_options>(std::make_index_sequence<frame_entries>{}) &&
                  has_fields<local_end>(std::make_index_sequence<control_end_entries>{}),
              "every field of options needs an entry in option_table");

}  // namespace detail::option_entries

using detail::option_entries::option_table;

/// The entry of a field, such as `&options::post_list`.
template <class Member>
const option_descriptor& descriptor_of(Member member) {
  return *std::ranges::find(option_table, option_field(member), &option_descriptor::field);
}

namespace detail {

/// For each wire slot, the index of its option in the table.
inline constexpr auto wire_order = [] {
  constexpr auto is_sent = [](const option_descriptor& each) {
    return each.sharing.wire_slot.has_value();
  };
  std::array<std::size_t, std::ranges::count_if(option_table, is_sent)> by_slot{};
  by_slot.fill(option_table.size());
  for (std::size_t index = 0; index < option_table.size(); ++index) {
    if (const auto slot = option_table[index].sharing.wire_slot) by_slot.at(*slot) = index;
  }
  return by_slot;
}();
static_assert(std::ranges::count(wire_order, option_table.size()) == 0,
              "two options share a wire slot");

}  // namespace detail
}  // namespace verbench
