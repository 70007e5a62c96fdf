#include "bench/flags.hpp"

#include <sched.h>

#include <array>
#include <stdexcept>
#include <string>

#include <fmt/format.h>

#include <verbench/version.hpp>

#include "bench/values.hpp"

namespace verbench::tools {
namespace {

constexpr bool is_bw(variant_id v) { return v.test == test_kind::bandwidth; }

// clang-format off
constexpr scope all      {"all", [](variant_id) { return true; }};
constexpr scope ib       {"the ib_* programs", [](variant_id v) { return !v.alone; }};
constexpr scope raw      {"the raw_ethernet_* programs", [](variant_id v) { return v.alone; }};
constexpr scope raw_bw   {"raw_ethernet_bw", [](variant_id v) { return v.alone && is_bw(v); }};
constexpr scope bw       {"bandwidth tests", is_bw};
constexpr scope ib_bw    {"the ib_*_bw programs", [](variant_id v) { return !v.alone && is_bw(v); }};
constexpr scope lat      {"latency tests", [](variant_id v) { return !is_bw(v); }};
constexpr scope sends    {"ib_send_lat and ib_send_bw", [](variant_id v) { return !v.alone && is_send(v.verb); }};
constexpr scope send_bw  {"ib_send_bw", [](variant_id v) { return !v.alone && is_send(v.verb) && is_bw(v); }};
constexpr scope writes   {"ib_write_lat and ib_write_bw", [](variant_id v) { return is_write(v.verb); }};
constexpr scope atomics  {"ib_atomic_lat and ib_atomic_bw", [](variant_id v) { return is_atomic(v.verb); }};
constexpr scope fetching {"reads and atomics", [](variant_id v) { return is_read_or_atomic(v.verb); }};
constexpr scope filled   {"sends, writes and reads", [](variant_id v) { return !is_atomic(v.verb); }};
constexpr scope only_ib  {ib.programs, ib.holds, elsewhere::refused};
constexpr scope only_lat {lat.programs, lat.holds, elsewhere::refused};
constexpr scope any_ib   {ib.programs, ib.holds, elsewhere::by_value};
constexpr scope any_bw   {"bandwidth tests", is_bw, elsewhere::by_value};
constexpr scope any_lat  {"latency tests", lat.holds, elsewhere::by_value};
constexpr scope pushing  {"sends and writes", [](variant_id v) { return !is_read_or_atomic(v.verb); }, elsewhere::by_value};
constexpr scope push_bw  {"send and write bandwidth", [](variant_id v) { return !is_read_or_atomic(v.verb) && is_bw(v); }, elsewhere::by_value};

constexpr std::array absent{
  absent_feature{"GPU and accelerator memory",
    "use_cuda= use_cuda_bus_id= use_cuda_dmabuf use_cuda_pcie_mapping use_data_direct cuda_mem_type= gpu_touch= "
    "use_musa= use_musa_bus_id= use_musa_dmabuf use_musa_pcie_mapping use_rocm= use_rocm_dmabuf use_neuron= "
    "use_neuron_dmabuf use_hl= use_mlu= use_mlu_dmabuf use_opencl= opencl_platform_id="},
  absent_feature{"NIC memory and null regions", "use_ib_dm_dmabuf= use-null-mr"},
  absent_feature{"DC streams", "log_dci_streams=0 log_active_dci_streams=0"},
  absent_feature{"encryption and signature offloads",
    "aes_xts encrypt_on_tx sig_before kek_path= credentials_path= data_enc_key_app_path= sig_offload",
    "aes_block_size= data_enc_keys_number="},
  absent_feature{"vendors' queue pair options",
    "use_ooo unsolicited_write congest_type= no_lock inline_recv=0", "no_enhanced_reorder no_ddp"},
  absent_feature{"PCIe hints", "ph= tph_mem= cpu_id="},
  absent_feature{"RSS or latency under load on raw Ethernet", "use_rss", "reply_every="},
};
// clang-format on

using action = std::function<void(const flag_value&)>;

template <class Field, class Value>
action set(Field& field, const Value& value) {
  return [&field, value](const flag_value& /*given*/) { field = value; };
}

/// `read` turns the flag's value into the field's.
template <class Field, class Reader>
action store(Field& field, Reader read) {
  return [&field, read](const flag_value& given) { field = std::invoke(read, given); };
}

action on(bool& field) { return set(field, true); }
action number(options::number& field) { return store(field, &flag_value::number); }
action bytes(options::number& field) { return store(field, &flag_value::bytes); }
action real(std::optional<double>& field) { return store(field, &flag_value::real); }

/// perftest reads a number and ignores what follows it, so scripts have such values as 100M.
action leading_real(benchmark_arguments& asked, std::optional<double>& field) {
  return [&asked, &field](const flag_value& given) {
    try {
      field = given.real();
    } catch (const error& refusal) {
      const std::size_t length = given.value.find_first_not_of("0123456789.");
      if (length == 0 || length == std::string_view::npos) throw;
      field = flag_value{given.flag, given.value.substr(0, length)}.real();
      asked.ignored_flags.push_back(
          {refusal, fmt::format("{} '{}' is read as {}, as in perftest: '{}' has no effect",
                                given.flag, given.value, *field, given.value.substr(length))});
    }
  };
}

/// For an option whose words are in the order of its enumeration.
template <class Kind, class... Words>
action choice(std::optional<Kind>& field, Words... words) {
  return store(
      field, [=](const flag_value& given) { return static_cast<Kind>(given.one_of({words...})); });
}

action list(std::vector<std::uint32_t>& field, std::uint32_t most) {
  return store(field, [most](const flag_value& given) { return list_from(given, most); });
}

/// For flags that exclude each other.
template <class Field, class Value>
action set_once(Field& field, Value value, std::string_view rivals) {
  return [&field, value, rivals](const flag_value& /*given*/) {
    if (field != Field{} && field != value) throw_usage(fmt::format("give only one of {}", rivals));
    field = value;
  };
}

void set_connection(benchmark_arguments& asked, const flag_value& given) {
  if (asked.variant.alone) return static_cast<void>(given.one_of({name(connection_kind::raw)}));
  const std::size_t place = given.one_of({"RC", "UC", "UD", "XRC", "DC", "SRD"});
  if (place > static_cast<std::size_t>(connection_kind::xrc)) {
    throw_unsupported(
        fmt::format("-c {} needs a vendor's library, which verbench does not use", given.value),
        "use RC, UC, UD or XRC");
  }
  asked.variant.connection = static_cast<connection_kind>(place);
  asked.connection_given = true;
}

void set_atomic_type(benchmark_arguments& asked, const flag_value& given) {
  const bool adds = given.one_of({atomic_type_of(verb_kind::fetch_add),
                                  atomic_type_of(verb_kind::compare_swap)}) == 0;
  asked.variant.verb = adds ? verb_kind::fetch_add : verb_kind::compare_swap;
  asked.atomic_given = true;
}

std::vector<std::string> names_from(const flag_value& given) {
  std::vector<std::string> names;
  for (const flag_value& part : given.split(',')) names.push_back(part.text());
  return names;
}

std::string notice_for(const flag& entry, std::string_view circumstance) {
  return fmt::format("{}--{}{} has no effect {}", entry.letter != 0 ? spelling(entry) + " (" : "",
                     entry.name, entry.letter != 0 ? ")" : "", circumstance);
}

/// `word` is one of the feature's flags, or with `idle` one of its idle flags.
flag absent_flag(benchmark_arguments& asked, const absent_feature& missing, std::string_view word,
                 bool idle) {
  const std::string name(word.substr(0, word.find('=')));
  flag entry{name == "use_rss" ? 'G' : '\0', name, name == word ? "" : "VALUE", "", {}};
  const std::string lack = fmt::format("in verbench, which has no {}", missing.feature);
  const ignored_flag lacking{{failure::unsupported, fmt::format("--{} is not {}", name, lack),
                              "leave it out, or run perftest for this test"},
                             notice_for(entry, lack)};
  entry.apply = [&asked, lacking, idle, idle_at_0 = word.ends_with("=0")](const flag_value& given) {
    if (!idle && !(idle_at_0 && given.number() == 0)) throw error(lacking.refusal);
    asked.ignored_flags.push_back(lacking);
  };
  return entry;
}

action misplaced(benchmark_arguments& asked, const program_info& program, const scoped_flag& each) {
  const std::string_view programs = each.where.programs;
  const ignored_flag unsuited{
      {failure::bad_usage, fmt::format("{} applies only to {}", spelling(each.entry), programs),
       fmt::format("leave it out of {}", program.name)},
      notice_for(each.entry, fmt::format("here: it applies only to {}", programs))};
  return [&asked, unsuited, outside = each.where.outside](const flag_value& /*given*/) {
    if (outside == elsewhere::refused) throw error(unsuited.refusal);
    asked.ignored_flags.push_back(unsuited);
  };
}

}  // namespace

std::span<const absent_feature> absent_features() { return absent; }

std::vector<flag_section> flag_sections(benchmark_arguments& asked) {
  options& to = asked.opts;
  output_options& shown = asked.output;
  frame_options& frames = to.frames;
  client_addresses& view = asked.from_client;
  constexpr std::string_view roles = "--server and --client";
  constexpr std::string_view modes = "--promiscuous, --sniffer and --raw_mcast";
  // clang-format off
  return {
    {"Where to run", {
      {all,      {0,   "loopback",                "",                  "Run both ends in this process", on(asked.loopback)}},
      {raw,      {'Z', "server",                  "",                  "Be the end that waits for frames; start it first", set_once(asked.standalone_role, role::server, roles)}},
      {raw,      {'P', "client",                  "",                  "Be the end that sends first", set_once(asked.standalone_role, role::client, roles)}},
      {all,      {'d', "ib-dev",                  "NAME",              "Device; soft0 is the embedded one (default: an active one that reaches the peer)", store(to.device, &flag_value::text)}},
      {all,      {'i', "ib-port",                 "N",                 "Port of the device (default: an active one)", number(to.device_port)}},
      {ib,       {'x', "gid-index",               "N",                 "GID entry (default: none on InfiniBand, else one that matches the peer's)", number(to.gid_index)}},
      {ib,       {0,   "ipv6",                    "",                  "Prefer an IPv6 GID", on(to.prefer_ipv6_gid)}},
      {all,      {0,   "force-link",              "IB|Ethernet",       "Treat the port as this kind, whatever it reports", choice(to.force_link, "IB", "Ethernet")}},
      {ib_bw,    {'O', "dualport",                "",                  "Use two ports of the device, with -q queue pairs on each", on(to.dual_port)}},
    }},
    {"The control connection", {
      {all,      {'p', "port",                    "N",                 "Its port; 0 has a server pick a free one (18515)", number(to.control_port)}},
      {ib,       {'R', "rdma_cm",                 "",                  "Make it, and connect the queue pairs, through rdma_cm; RC and UD", on(asked.variant.rdma_cm)}},
      {ib,       {'z', "comm_rdma_cm",            "",                  "Make it through rdma_cm, and connect the queue pairs by hand", on(asked.control_by_rdma_cm), "com_rdma_cm"}},
      {only_ib,  {0,   "control_by_tcp",          "",                  "With -R: make it over TCP all the same, so that the host may be any address", on(asked.control_by_tcp)}},
      {all,      {0,   "token-file",              "FILE",              "The secret that a server demands, and a client shows; see verbench serve", store(to.token, token_from)}},
      {ib,       {0,   "bind_source_ip",          "ADDRESS",           "Its address on this host", store(to.control_end.address, ip_from)}},
      {ib,       {0,   "ipv6-addr",               "",                  "Make it over IPv6 only", on(to.control_end.ipv6_only)}},
      {ib,       {0,   "dont_xchg_versions",      "",                  "Speak perftest's protocol without its first three messages; give it to both sides", on(asked.skips_versions)}},
      {all,      {0,   "timeout",                 "SECONDS",           "Limit on time without progress, once more for each 64M in -s x -Q x -q (10)", number(to.timeout_s)}},
    }},
    {"What to measure", {
      {any_ib,   {'c', "connection",              "RC|UC|UD|XRC",      "UC has sends and writes, and UD has sends (RC)", [&](const flag_value& given) { set_connection(asked, given); }}},
      {atomics,  {'A', "atomic_type",             "FETCH_AND_ADD|CMP_AND_SWAP", "The operation (FETCH_AND_ADD)", [&](const flag_value& given) { set_atomic_type(asked, given); }}},
      {sends,    {0,   "send_with_imm",           "",                  "Add immediate data", on(asked.wants_immediate)}},
      {writes,   {0,   "write_with_imm",          "",                  "Add immediate data, so that each write completes a receive", on(asked.wants_immediate)}},
      {all,      {'s', "size",                    "BYTES",             "Message size, with K, M or G for powers of 1024 (latency 2, bandwidth 64K, atomics 8; frames 64 and -m)", bytes(to.size)}},
      {only_ib,  {'a', "all",                     "",                  "Every power of two from 2 bytes to 8M, or to the MTU with UD", on(to.all_sizes)}},
      {all,      {'n', "iters",                   "N",                 "Messages for each queue pair and size (1000; ib_write_bw 5000)", number(to.iterations)}},
      {only_ib,  {0,   "taper",                   "BYTES",             "Lower -n where it would send more than this of a size, but not below 10", bytes(to.taper_bytes)}},
      {all,      {0,   "repeat",                  "N",                 "Measure every size N times over, for verbench compare (1)", number(to.rounds)}},
      {all,      {'D', "duration",                "SECONDS",           "Run each size for a time", number(to.duration_s)}},
      {all,      {'f', "margin",                  "SECONDS",           "Time at each end of -D that is not measured (a quarter, rounded down)", number(to.margin_s)}},
      {all,      {0,   "run_infinitely",          "",                  "Print a row every -D seconds (5) until stopped", on(to.endless)}},
      {any_bw,   {'q', "qp",                      "N",                 "Queue pairs (1)", number(to.queue_pairs)}},
      {only_ib,  {0,   "threads",                 "N",                 "Run on N pinned threads, each with -q queue pairs and its own queues and memory", number(to.threads)}},
      {bw,       {'b', "bidirectional",           "",                  "Both ends send", on(to.bidirectional)}},
      {only_ib,  {0,   "reversed",                "",                  "The server sends, or speaks first", on(to.reversed)}},
      {sends,    {'g', "mcg",                     "",                  "Send to a multicast group, which takes UD whatever -c says", on(to.multicast)}},
      {sends,    {'M', "MGID",                    "GROUP",             "The group: 16 bytes with colons between, or an IP address; implies -g", store(to.multicast_group, group_from)}},
      {send_bw,  {0,   "connectionless",          "",                  "With -g: count what the group carries, with no peer", set(asked.standalone_role, role::server)}},
      {ib,       {0,   "perform_warm_up",         "",                  "Make the usual warm-up at least -t messages long", on(to.warm_whole_queue)}},
      {any_lat,  {0,   "latency_gap",             "MICROSECONDS",      "Spin this long before each message, off the clock (0)", number(to.latency_gap_us)}},
      {all,      {0,   "rate_limit",              "RATE",              "Most that a side sends (with HW and PP, a queue pair); latency is timed from when each message was due", leading_real(asked, asked.rate)}},
      {all,      {0,   "rate_units",              "g|M|p",             "Of --rate_limit: Gb/s, MiB/s or messages a second (g)", choice(asked.rate_in, "g", "M", "p")}},
      {any_bw,   {0,   "rate_limit_type",         "SW|HW|PP",          "Who keeps to it: verbench, a static rate, or raw Ethernet's packet pacing (SW)", choice(asked.rate_by, "SW", "HW", "PP")}},
      {any_bw,   {0,   "burst_size",              "N",                 "Messages in each burst of --rate_limit (-t, or 10 ms' worth if that is less)", number(to.burst_size)}},
    }},
    {"Queues", {
      {all,      {'t', "tx-depth",                "N",                 "Depth of each send queue (latency 1, bandwidth 128)", number(to.tx_depth)}},
      {pushing,  {'r', "rx-depth",                "N",                 "Receives kept posted, for sends and immediates (512; with UC and UD, -n up to 16000)", number(to.rx_depth)}},
      {pushing,  {'I', "inline_size",             "BYTES",             "Largest inline message (latency: up to 236, bandwidth 0)", bytes(to.inline_size)}},
      {any_bw,   {'l', "post_list",               "N",                 "Requests in each post (1)", number(to.post_list)}},
      {push_bw,  {0,   "recv_post_list",          "N",                 "Receives in each post (1)", number(to.receive_list)}},
      {any_bw,   {'Q', "cq-mod",                  "N",                 "Signal every Nth request (100; 1 above 8K; -l if that is given)", number(to.signal_interval)}},
      {any_bw,   {0,   "cqe_poll",                "N",                 "Completions asked for in each poll (default: all that the queue can hold)", number(to.poll_batch)}},
      {bw,       {0,   "disable_dynamic_polling", "",                  "Ask for 16, unless --cqe_poll gives another number", [&](const flag_value&) { to.poll_batch = to.poll_batch.value_or(16); }}},
      {fetching, {'o', "outs",                    "N",                 "Most requests in flight (default: what both devices allow)", number(to.outstanding_reads)}},
      {ib,       {0,   "use-srq",                 "",                  "Share one queue of -r receives among the queue pairs", on(to.shared_receives)}},
      {all,      {'e', "events",                  "",                  "Sleep until a completion in place of spinning", on(to.events)}},
      {all,      {'X', "vector",                  "N",                 "Completion vector for -e (0)", number(to.completion_vector)}},
      {all,      {0,   "use_old_post_send",       "",                  "Post with ibv_post_send even where the device has ibv_wr_*", on(to.use_old_post_send)}},
      {all,      {0,   "keep_locks",              "",                  "Use no thread domains or single-threaded CQs, even where the device has them", on(to.keep_locks)}},
    }},
    {"The path", {
      {all,      {'m', "mtu",                     "BYTES",             "256, 512, 1024, 2048 or 4096 (default: the lower active MTU); frames 64 to 9600 (1518)", bytes(to.mtu)}},
      {all,      {'S', "sl",                      "N",                 "Service level; for frames, the priority in a VLAN tag (0)", number(to.service_level)}},
      {all,      {0,   "tclass",                  "N",                 "Traffic class; on InfiniBand it adds a route header (0)", number(to.traffic_class)}},
      {all,      {'T', "tos",                     "N",                 "The same byte, by its name in rdma_cm and IP", number(to.type_of_service)}},
      {all,      {0,   "flow_label",              "LIST",              "Flow labels, dealt to the queue pairs in turn", list(to.flow_labels, 0xfffff)}},
      {ib,       {'u', "qp-timeout",              "N",                 "RC and XRC resend after 4.096 us x 2^N (14)", number(to.ack_timeout)}},
      {ib,       {0,   "retry_count",             "N",                 "And so many times (7)", number(to.retry_count)}},
      {ib,       {0,   "pkey_index",              "N",                 "Partition (0)", number(to.pkey_index)}},
      {ib,       {0,   "dlid",                    "LID",               "Send to this LID in place of the peer's own", number(to.peer_lid)}},
    }},
    {"Frames", {
      {raw,      {'B', "source_mac",              "MAC",               "This side's MAC address", store(frames.local_mac, mac_from), "local_mac"}},
      {raw,      {'E', "dest_mac",                "MAC",               "The other side's; a side that sends needs it", store(frames.remote_mac, mac_from), "remote_mac"}},
      {all,      {'j', "source_ip",               "ADDRESS",           "Frames: the client's IP address, on both sides. Otherwise as --bind_source_ip", store(asked.variant.alone ? view.source_ip : to.control_end.address, ip_from)}},
      {raw,      {'J', "dest_ip",                 "ADDRESS",           "The server's; the two add an IP header", store(view.destination_ip, ip_from)}},
      {raw,      {'k', "source_port",             "N",                 "The client's port, on both sides", number(view.source_port)}},
      {raw,      {'K', "dest_port",               "N",                 "The server's; the two add a UDP header", number(view.destination_port)}},
      {raw,      {0,   "local_ip",                "ADDRESS",           "This side's IP address, in place of -j and -J", store(frames.local_ip, ip_from)}},
      {raw,      {0,   "remote_ip",               "ADDRESS",           "The other side's", store(frames.remote_ip, ip_from)}},
      {raw,      {0,   "local_port",              "N",                 "This side's port, in place of -k and -K", number(frames.local_port)}},
      {raw,      {0,   "remote_port",             "N",                 "The other side's", number(frames.remote_port)}},
      {raw,      {0,   "tcp",                     "",                  "TCP in place of UDP", on(frames.tcp)}},
      {raw,      {0,   "raw_ipv6",                "",                  "Insist that the addresses are IPv6", on(asked.wants_raw_ipv6)}},
      {raw,      {'Y', "ethertype",               "N",                 "The type that frames have and must have (default: that of IP, or the length)", number(frames.ethertype)}},
      {raw,      {'L', "hop_limit",               "N",                 "Time to live (64)", number(frames.hop_limit)}},
      {raw,      {0,   "vlan_en",                 "",                  "Tag frames for VLAN 1", [&](const flag_value&) { frames.vlan_priority = frames.vlan_priority.value_or(1); }}},
      {raw,      {0,   "vlan_pcp",                "N",                 "Tag them with this priority; 8 takes each in turn (1)", number(frames.vlan_priority)}},
      {raw,      {0,   "flows",                   "N",                 "Use this many pairs of ports, counting up (1)", number(frames.flows)}},
      {raw,      {0,   "flows_burst",             "N",                 "Frames of one flow before the next (1)", number(frames.flows_burst)}},
      {raw_bw,   {'v', "mac_fwd",                 "",                  "Send each frame back, to a peer that runs with -b", on(frames.forwards)}},
      {raw,      {0,   "promiscuous",             "",                  "Take every frame that no other rule takes", set_once(frames.accepted, steering::promiscuous, modes)}},
      {raw,      {0,   "sniffer",                 "",                  "Take a copy of every frame", set_once(frames.accepted, steering::sniffer, modes)}},
      {raw_bw,   {0,   "raw_mcast",               "",                  "-J is a multicast group, which gives the MAC address", set_once(frames.accepted, steering::multicast, modes)}},
      {raw_bw,   {0,   "typical_pkt_size",        "BYTES",             "A hint for --rate_limit_type PP", number(frames.typical_packet_size)}},
    }},
    {"Memory and CPUs", {
      {filled,   {0,   "payload_file_path",       "FILE",              "Fill messages with its 32-bit hexadecimal words, at most 4096", store(to.pattern, pattern_from)}},
      {only_ib,  {0,   "data_validation",         "",                  "Check every byte of every message; the run is then made in bursts", on(to.data_validation)}},
      {only_ib,  {0,   "data_validation_debug",   "",                  "The same, with a line on stderr for each burst", on(to.explain_validation)}},
      {all,      {0,   "mr_per_qp",               "",                  "Register a region for each queue pair", on(to.region_per_queue_pair)}},
      {all,      {0,   "use_hugepages",           "",                  "Use pages of 2M", on(to.huge_pages)}},
      {all,      {0,   "odp",                     "",                  "Page on demand in place of pinning", on(to.on_demand_paging)}},
      {all,      {0,   "mmap",                    "FILE",              "Use this file as the memory, overwriting it", store(to.mapped_file, &flag_value::text)}},
      {all,      {0,   "mmap-offset",             "BYTES",             "From this offset on (0)", bytes(to.mapped_offset)}},
      {all,      {0,   "disable_pcie_relaxed",    "",                  "Register memory without relaxed ordering", on(to.strict_ordering)}},
      {all,      {0,   "max_memory",              "BYTES",             "Most memory for buffers and queues (8G on a server, unlimited on a client)", bytes(to.max_memory)}},
      {all,      {0,   "pin_cores",               "LIST",              "Run on these CPUs, such as 0-3,8", list(to.cores, CPU_SETSIZE - 1)}},
      {all,      {0,   "numa_node",               "N",                 "Run on this node (default: the device's, unless the CPUs are chosen already)", number(to.numa_node)}},
      {all,      {0,   "disable_numa",            "",                  "Run on any node", on(to.ignore_numa)}},
      {all,      {0,   "wait_destroy",            "SECONDS",           "Keep the queues and memory this long after the run (0)", number(to.wait_before_teardown_s)}},
    }},
    {"Output", {
      {any_bw,   {0,   "report_gbits",            "",                  "Show any bandwidth in Gb/sec in place of MiB/sec", set(shown.look.unit, report::bandwidth_unit::gigabits)}},
      {any_bw,   {'N', "noPeak",                  "",                  "Show no peak bandwidth", on(shown.look.hides_peak)}},
      {bw,       {0,   "report-both",             "",                  "With -b: show each direction too", on(shown.each_direction)}},
      {ib_bw,    {0,   "report-per-port",         "",                  "With -O: show each port too", [&](const flag_value&) { shown.look.ports = to.time_each_port = true; }}},
      {lat,      {'C', "report-cycles",           "",                  "Show the clock's ticks in place of microseconds", on(shown.look.cycles)}},
      {lat,      {'U', "report-unsorted",         "",                  "List every sample, in time order; -n is then at most 16777216", on(shown.unsorted_samples)}},
      {lat,      {'H', "report-histogram",        "",                  "List every sample, sorted", on(shown.sorted_samples), "report-histogrm"}},
      {all,      {0,   "cpu_util",                "",                  "Add a column for the share of a core that this side used", on(shown.look.cpu)}},
      {all,      {'W', "report-counters",         "LIST",              "After each row, the rise in these counters of the port, such as counters/port_xmit_data", store(to.counters, names_from)}},
      {all,      {0,   "output",                  "bandwidth|message_rate|latency", "Print that average for each size, and nothing else", choice(shown.only, "bandwidth", "message_rate", "latency")}},
      {all,      {0,   "json",                    "FILE",              "Write the whole result there, after a failure too", store(shown.json_path, &flag_value::text)}},
      {all,      {0,   "out_json",                "",                  "Write the latest row, with perftest's keys, to perftest_out.json", [&](const flag_value&) { shown.classic_json_path = shown.classic_json_path.value_or("perftest_out.json"); }}},
      {all,      {0,   "out_json_file",           "FILE",              "The same, to this file", store(shown.classic_json_path, &flag_value::text)}},
      {bw,       {'w', "limit_bw",                "RATE",              "Exit 3 unless each round's best average reaches this, in the unit shown", leading_real(asked, asked.limits.bandwidth)}},
      {bw,       {'y', "limit_msgrate",           "MPPS",              "Exit 3 unless each round's best message rate reaches this", leading_real(asked, asked.limits.message_rate_mpps)}},
      {only_lat, {0,   "limit_lat",               "MICROSECONDS",      "Exit 3 unless each round's best average is at most this", real(asked.limits.latency_us)}},
      {all,      {'F', "CPU-freq",                "",                  "Show no CPU frequency warning; the clock's rate is constant, so there never is one", [](const flag_value&) {}}},
      {all,      {0,   "strict",                  "",                  "Refuse a flag that has no effect in this test, in place of a notice", on(asked.strict)}},
      {all,      {'V', "version",                 "",                  "Show the version", set(asked.help_or_version, fmt::format("Version: verbench {}\n", version))}},
      {all,      {'h', "help",                    "",                  "Show the flags", on(asked.wants_help)}},
    }},
  };
  // clang-format on
}

std::vector<flag> flags_to_parse(const program_info& program, benchmark_arguments& asked) {
  std::vector<flag> table;
  for (flag_section& section : flag_sections(asked)) {
    for (scoped_flag& each : section.flags) {
      if (!each.where.holds(program.default_variant) && each.where.outside != elsewhere::by_value)
        each.entry.apply = misplaced(asked, program, each);
      table.push_back(std::move(each.entry));
    }
  }
  for (const absent_feature& missing : absent) {
    for (const flag_value& word : flag_value{"", missing.flags}.split(' '))
      table.push_back(absent_flag(asked, missing, word.value, false));
    if (missing.idle_flags.empty()) continue;
    for (const flag_value& word : flag_value{"", missing.idle_flags}.split(' '))
      table.push_back(absent_flag(asked, missing, word.value, true));
  }
  return table;
}

std::string no_effect_notice(std::string_view name, std::string_view circumstance) {
  benchmark_arguments unused;
  for (const flag_section& section : flag_sections(unused)) {
    for (const scoped_flag& each : section.flags) {
      if (each.entry.name == name) return notice_for(each.entry, circumstance);
    }
  }
  throw std::logic_error(fmt::format("there is no flag --{}", name));
}

}  // namespace verbench::tools
