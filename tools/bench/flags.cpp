#include "bench/flags.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include <fmt/format.h>

#include <verbench/version.hpp>

#include "bench/values.hpp"

namespace verbench::tools {
namespace {

void set_balance_limit(pass_limits& limits, const flag_value& given) {
  constexpr double auto_percent = 70;  // A port that trained at half its rate is well below this.
  limits.balance_is_auto = given.value == "auto";
  limits.balance_percent = limits.balance_is_auto ? auto_percent : given.real();
}

// clang-format off
constexpr std::array absent{
  absent_feature{"memory of accelerators other than CUDA and ROCm GPUs",
    "use_musa= use_musa_bus_id= use_musa_dmabuf use_musa_pcie_mapping use_neuron= use_neuron_dmabuf use_hl= "
    "use_mlu= use_mlu_dmabuf use_opencl= opencl_platform_id="},
  absent_feature{"GPU kernels", "gpu_touch="},
  absent_feature{"NIC memory and null regions", "use_ib_dm_dmabuf= use-null-mr"},
  absent_feature{"encryption and signature offloads",
    "aes_xts encrypt_on_tx sig_before kek_path= credentials_path= data_enc_key_app_path= sig_offload",
    "aes_block_size= data_enc_keys_number="},
  absent_feature{"vendors' queue pair options",
    "use_ooo congest_type= no_lock inline_recv=0"},
  absent_feature{"PCIe hints", "ph= tph_mem= cpu_id="},
  absent_feature{"RSS on raw Ethernet", "use_rss"},
};
// clang-format on

using action = std::function<void(const flag_value&)>;

template <class Field, class Value>
action set(Field& field, const Value& value) {
  return [&field, value](const flag_value& /*given*/) { field = value; };
}

/// `reader` turns the flag's value into the field's.
template <class Field, class Reader>
action store(Field& field, Reader reader) {
  return [&field, reader](const flag_value& given) { field = std::invoke(reader, given); };
}

action on(bool& field) { return set(field, true); }

/// perftest ignores text after a number, so scripts contain values such as 100M.
action leading_real(benchmark_arguments& args, std::optional<double>& field) {
  return [&args, &field](const flag_value& given) {
    try {
      field = given.real();
    } catch (const error& refusal) {
      const std::size_t length = given.value.find_first_not_of("0123456789.");
      if (length == 0 || length == std::string_view::npos) throw;
      field = flag_value{given.flag, given.value.substr(0, length)}.real();
      args.ignored_flags.push_back(
          {refusal, fmt::format("{} '{}' is read as {}, as in perftest: '{}' has no effect",
                                given.flag, given.value, *field, given.value.substr(length))});
    }
  };
}

/// `words` must be in the order of the enumeration.
template <class Kind, class... Words>
action choice(std::optional<Kind>& field, Words... words) {
  return store(
      field, [=](const flag_value& given) { return static_cast<Kind>(given.one_of({words...})); });
}

/// For flags that exclude each other.
template <class Field, class Value>
action set_once(Field& field, Value value, std::string_view alternatives) {
  return [&field, value, alternatives](const flag_value& /*given*/) {
    if (field != Field{} && field != value)
      throw_usage(fmt::format("give only one of {}", alternatives));
    field = value;
  };
}

void set_connection(benchmark_arguments& args, const flag_value& given) {
  if (args.variant.alone) return static_cast<void>(given.one_of({name(connection_kind::raw)}));
  std::vector<std::string_view> names;
  for (const transport_traits& type : transports) {
    if (!type.ethernet_frames) names.push_back(type.name);
  }
  const std::size_t index = given.one_of(names);
  args.variant.connection =
      std::ranges::find(transports, names[index], &transport_traits::name)->kind;
  args.connection_given = true;
}

void set_atomic_type(benchmark_arguments& args, const flag_value& given) {
  const bool adds = given.one_of({atomic_type_of(verb_kind::fetch_add),
                                  atomic_type_of(verb_kind::compare_swap)}) == 0;
  args.variant.verb = adds ? verb_kind::fetch_add : verb_kind::compare_swap;
  args.atomic_given = true;
}

void set_sizes(options& opts, const flag_value& given) {
  const bool is_list = given.value.find_first_of(",:") != std::string_view::npos;
  opts.size = is_list ? options::number() : given.bytes();
  opts.sizes = is_list ? sizes_from(given) : std::vector<std::uint32_t>();
}

void set_load(options& opts, const flag_value& given) {
  opts.load_sweep = given.value == "sweep";
  opts.load_per_s = opts.load_sweep ? options::number() : rate_from(given);
}

std::uint64_t number_from(const flag_value& given, std::string_view argument) {
  if (argument == "RATE") return rate_from(given);
  return argument == "BYTES" ? given.bytes() : given.number();
}

/// Reads a flag's value into its option's field. The field's type says how, and where one type
/// has two notations, so does the name of the flag's argument.
template <class Field>
void read_option(const option_descriptor& option, const flag_value& given, Field& field) {
  const std::string_view argument = option.flag.argument;
  if constexpr (std::is_same_v<Field, bool>) {
    field = true;
  } else if constexpr (std::is_same_v<Field, options::number>) {
    field = number_from(given, argument);
  } else if constexpr (std::is_same_v<Field, std::optional<access_pattern>>) {
    field = static_cast<access_pattern>(
        given.one_of({access_pattern_names.begin(), access_pattern_names.end()}));
  } else if constexpr (std::is_same_v<Field, std::optional<arrival_process>>) {
    field = static_cast<arrival_process>(
        given.one_of({arrival_process_names.begin(), arrival_process_names.end()}));
  } else if constexpr (std::is_same_v<Field, std::vector<request_class>>) {
    for (const flag_value& part : given.split(',')) field.push_back(class_from(part, true));
  } else if constexpr (std::is_same_v<Field, std::optional<request_class>>) {
    field = class_from(given, false);
  } else if constexpr (std::is_same_v<Field, std::optional<latency_slo>>) {
    field = slo_from(given);
  } else if constexpr (std::is_same_v<Field, std::string>) {
    field = option.field == option_field(&options::token) ? token_from(given) : given.text();
  } else if constexpr (std::is_same_v<Field, std::optional<ip_address>>) {
    field = argument == "GROUP" ? group_from(given) : ip_from(given);
  } else if constexpr (std::is_same_v<Field, std::optional<mac_address>>) {
    field = mac_from(given);
  } else if constexpr (std::is_same_v<Field, std::optional<link_layer>>) {
    field = static_cast<link_layer>(given.one_of({"IB", "Ethernet"}));
  } else if constexpr (std::is_same_v<Field, std::optional<posting_api>>) {
    field = static_cast<posting_api>(
        given.one_of({posting_api_names.begin(), posting_api_names.end()}));
  } else if constexpr (std::is_same_v<Field, std::vector<std::uint8_t>>) {
    field = pattern_from(given);
  } else if constexpr (std::is_same_v<Field, std::vector<std::uint32_t>>) {
    field = list_from(given, option.range.most);
  } else if constexpr (std::is_same_v<Field, std::vector<std::string>>) {
    field.clear();
    for (const flag_value& part : given.split(',')) field.push_back(part.text());
  } else {
    // Several flags make up each of these two, and `program_flags` reads them.
    static_assert(std::is_same_v<Field, steering> ||
                  std::is_same_v<Field, std::optional<rate_cap>>);
  }
}

/// The programs that can run some variant which supports an option.
program_set programs_with(const option_support& support) {
  program_set found = 0;
  for (const program_family& family : program_families) {
    const bool has_verb = support.verbs.contains(family.verb) ||
                          (is_write(family.verb) && support.verbs.contains(verb_kind::write_imm));
    const bool has_transport = std::ranges::any_of(transports, [&](const transport_traits& each) {
      return each.ethernet_frames == family.raw && each.carries(family.verb) &&
             support.transports(each);
    });
    for (const test_kind test : {test_kind::latency, test_kind::bandwidth}) {
      if (has_verb && has_transport && support.has(test))
        found |= program_of({.test = test, .verb = family.verb, .alone = family.raw});
    }
    for (const test_mode mode : {test_mode::bursts, test_mode::flow_rules}) {
      if (family.raw && has_verb && has_transport && support.has(test_kind::latency, mode))
        found |= program_of({}, mode);
    }
  }
  const bool has_transport = std::ranges::any_of(transports, [&](const transport_traits& each) {
    return !each.ethernet_frames && support.transports(each);
  });
  if (support.verbs.in_mixes && support.has(test_kind::bandwidth) && has_transport)
    found |= for_programs::mix;
  return found;
}

benchmark_flag benchmark_flag_of(const option_descriptor& option, benchmark_arguments& args) {
  benchmark_flag made{option.flag.section, programs_with(option.support),
                      flag_of(option, args.opts), if_misplaced::notice, &option};
  if (option.range.neutral && option.support.transports(args.variant.transport()))
    made.otherwise = if_misplaced::parse;
  // A suite gives these to every row. Only raw_ethernet_fs_rate has no use for them.
  const bool from_suite = option.field == option_field(&options::control_port) ||
                          option.field == option_field(&options::token) ||
                          option.flag.section == help_section::gpu;
  if (from_suite) made.otherwise = if_misplaced::tolerate;
  if (option.flag.never_ignored) made.otherwise = if_misplaced::refuse;
  if (option.field == option_field(&options::queue_pairs))
    made.programs &= ~(for_programs::raw & for_programs::lat);
  if (option.field == option_field(&options::size))
    made.entry.apply = [&args](const flag_value& given) { set_sizes(args.opts, given); };
  if (option.field == option_field(&options::load_per_s))
    made.entry.apply = [&args](const flag_value& given) { set_load(args.opts, given); };
  if (option.field == option_field(&options::rate_limit))
    made.entry.apply = leading_real(args, args.rate);
  return made;
}

/// The flags that choose the variant and the role. --help lists them first in their sections.
std::vector<benchmark_flag> variant_flags(benchmark_arguments& args) {
  using enum help_section;
  namespace in = for_programs;
  constexpr std::string_view roles = "--server and --client";
  // clang-format off
  return {
    {device,  in::all,    {0,   "loopback",       "", "Run the client and the server in this one process, on one device", on(args.loopback)}},
    {device,  in::raw,    {'Z', "server",         "", "Run as the server, which waits for frames; start it before the client", set_once(args.standalone_role, role::server, roles)}},
    {device,  in::raw,    {'P', "client",         "", "Run as the client, which sends the first frame", set_once(args.standalone_role, role::client, roles)}},
    {control, in::connected,     {'R', "rdma_cm",        "", "Use rdma_cm to connect the QPs and for the control connection; rdma_cm connects only RC and UD QPs", on(args.variant.rdma_cm)}},
    {control, in::connected,     {'z', "comm_rdma_cm",   "", "Use rdma_cm instead of TCP for the control connection, but connect the QPs without rdma_cm", on(args.control_by_rdma_cm), "com_rdma_cm"}},
    {control, in::connected,     {0,   "control_by_tcp", "", "With -R, keep the control connection on TCP, so that HOST can be any address of the server", on(args.control_by_tcp)}, if_misplaced::refuse},
    {test,    in::connected,     {'c', "connection",     "RC|UC|UD|XRC|DC|SRD", "Connection type, also called the transport or QP type; DC needs an mlx5 NIC, and SRD needs EFA (default: RC, or SRD on EFA)", [&](const flag_value& given) { set_connection(args, given); }}, if_misplaced::parse},
    {test,    in::atomic, {'A', "atomic_type",    "FETCH_AND_ADD|CMP_AND_SWAP", "Atomic operation to measure (default: FETCH_AND_ADD)", [&](const flag_value& given) { set_atomic_type(args, given); }}},
    {test,    in::send,   {0,   "send_with_imm",  "", "Measure sends with immediate data", on(args.wants_immediate)}},
    {test,    in::write,  {0,   "write_with_imm", "", "Measure RDMA writes with immediate data; each write consumes a receive WR at the target", on(args.wants_immediate)}},
  };
  // clang-format on
}

/// The other flags that no single option stands for. --help lists them last in their sections.
std::vector<benchmark_flag> program_flags(benchmark_arguments& args) {
  using enum help_section;
  namespace in = for_programs;
  options& opts = args.opts;
  output_options& shown = args.output;
  client_addresses& client = args.from_client;
  const auto accept = [&](steering mode) {
    return set_once(opts.frames.accepted, mode, "--promiscuous, --sniffer and --raw_mcast");
  };
  // clang-format off
  return {
    {control, in::ib,            {0,   "dont_xchg_versions",      "",        "Speak perftest's protocol without its version exchange; give this flag to both sides", on(args.skips_versions)}},
    {control, in::all,           {'j', "source_ip",               "ADDRESS", "Source IP address", store(args.variant.alone ? client.source_ip : opts.control_end.address, ip_from)}},
    {test,    in::traffic & ~in::mix, {0,   "rate_units",              "g|M|p",   "Unit of --rate_limit: g is Gb/s, M is MiB/s, and p is messages per second (default: g)", choice(args.rate_in, "g", "M", "p")}},
    {test,    in::bw,            {0,   "rate_limit_type",         "SW|HW|PP", "What enforces --rate_limit; the default, SW, is verbench's own software limiter", choice(args.rate_by, "SW", "HW", "PP")}, if_misplaced::parse},
    {test,    in::send & in::bw, {0,   "connectionless",          "",        "With -g, join the multicast group and count its messages, with no control connection", set(args.standalone_role, role::server)}},
    {queues,  in::bw | in::burst_lat, {0, "disable_dynamic_polling", "",        "Poll the CQ for 16 completions at a time, unless --cqe_poll gives another number", [&](const flag_value&) { opts.poll_batch = opts.poll_batch.value_or(16); }}},
    {frames,  in::raw,           {'J', "dest_ip",                 "ADDRESS", "The server's IP address in the frames; give both sides the same -j and -J, which add an IP header", store(client.destination_ip, ip_from)}},
    {frames,  in::raw,           {'k', "source_port",             "N",       "The client's UDP or TCP port in the frames; give both sides the same -k and -K", store(client.source_port, &flag_value::number)}},
    {frames,  in::raw,           {'K', "dest_port",               "N",       "The server's UDP or TCP port in the frames; give both sides the same -k and -K, which add a UDP header", store(client.destination_port, &flag_value::number)}},
    {frames,  in::raw,           {0,   "raw_ipv6",                "",        "Require the frames' IP addresses to be IPv6 addresses", on(args.wants_raw_ipv6)}},
    {frames,  in::raw_traffic,   {0,   "vlan_en",                 "",        "Tag the frames for VLAN 1, with priority 1 unless --vlan_pcp gives another", [&](const flag_value&) { opts.frames.vlan_priority = opts.frames.vlan_priority.value_or(1); }}},
    {frames,  in::raw_traffic,   {0,   "promiscuous",             "",        "Promiscuous mode: receive every frame that no other flow rule matches", accept(steering::promiscuous)}},
    {frames,  in::raw_traffic,   {0,   "sniffer",                 "",        "Sniffer mode: receive a copy of every frame on the port", accept(steering::sniffer)}},
    {frames,  in::raw & in::bw,  {0,   "raw_mcast",               "",        "Send to the IP multicast group given by -J, and derive the destination MAC address from that group", accept(steering::multicast)}},
    {output,  in::bw,            {0,   "report_gbits",            "",        "Show bandwidth in Gb/sec instead of MiB/sec", set(shown.look.unit, report::bandwidth_unit::gigabits)}, if_misplaced::parse},
    {output,  in::bw,            {'N', "noPeak",                  "",        "Do not show the peak bandwidth", on(shown.look.hides_peak)}, if_misplaced::parse},
    {output,  in::bw,            {0,   "report-both",             "",        "With -b, also show the bandwidth of each direction", on(shown.each_direction)}},
    {output,  in::lat | in::burst_lat, {'C', "report-cycles",           "",        "Show latency in clock cycles instead of microseconds", on(shown.look.cycles)}},
    {output,  in::with_samples,  {'U', "report-unsorted",         "",        "List every latency sample in the order measured; -n may then be at most 16777216", on(shown.unsorted_samples)}},
    {output,  in::with_samples,  {'H', "report-histogram",        "",        "List every latency sample in ascending order; -n may then be at most 16777216", on(shown.sorted_samples), "report-histogrm"}},
    {output,  in::all & ~in::mix, {0,   "cpu_util",                "",        "Add a column for this side's CPU utilization, as a percentage of one core", on(shown.look.cpu)}},
    {output,  in::all & ~in::mix, {0,   "output",                  "bandwidth|message_rate|latency", "Print only the average of this metric, one line for each message size", choice(shown.only, "bandwidth", "message_rate", "latency")}},
    {output,  in::all,           {0,   "json",                    "FILE",    "Write the full result to FILE as JSON, even if the run fails", store(shown.json_path, &flag_value::text)}},
    {output,  in::all & ~in::mix, {0,   "out_json",                "",        "Write the last result row to perftest_out.json, in perftest's JSON format", [&](const flag_value&) { shown.classic_json_path = shown.classic_json_path.value_or("perftest_out.json"); }}},
    {output,  in::all & ~in::mix, {0,   "out_json_file",           "FILE",    "Write the last result row to FILE, in perftest's JSON format", store(shown.classic_json_path, &flag_value::text)}},
    {output,  in::bw,            {'w', "limit_bw",                "RATE",    "Exit 3 if the average bandwidth is below RATE, in MiB/sec or with --report_gbits in Gb/sec; in a sweep the best size counts", leading_real(args, args.limits.bandwidth)}},
    {output,  in::bw,            {'y', "limit_msgrate",           "MPPS",    "Exit 3 if the message rate is below this many million messages per second; in a sweep the best size counts", leading_real(args, args.limits.message_rate_mpps)}},
    {output,  in::bw & in::ib,   {0,   "limit_balance",           "PERCENT|auto", "With several NICs at once, exit 3 if one carries less than PERCENT of what a good NIC of the same model does; auto is 70, and judges only rows of at least 0.25 s", [&](const flag_value& given) { set_balance_limit(args.limits, given); }}, if_misplaced::refuse},
    {output,  in::with_samples,  {0,   "limit_lat",               "MICROSECONDS", "Exit 3 if the average latency is above this limit; in a sweep the best size counts", store(args.limits.latency_us, &flag_value::real)}, if_misplaced::refuse},
    {output,  in::traffic,       {0,   "limit_counter",           "PATTERN=N", "Exit 3 if a port counter that PATTERN matches rises by more than N during the run, at either end, as in rx_prio*_discards=0; may be repeated", [&](const flag_value& given) { add_counter_limits(args.limits.counters, given); }}, if_misplaced::refuse},
    {output,  in::all,           {'F', "CPU-freq",                "",        "Accepted for compatibility with perftest; verbench has no CPU frequency warning to turn off", [](const flag_value&) {}}},
    {output,  in::all,           {0,   "strict",                  "",        "Exit with an error, instead of printing a notice, if a flag has no effect in this test", on(args.strict)}},
    {output,  in::all,           {'V', "version",                 "",        "Show the version of verbench and exit", set(args.help_or_version, fmt::format("Version: verbench {}\n", version))}},
    {output,  in::all,           {'h', "help",                    "",        "Show this help and exit", on(args.wants_help)}},
  };
  // clang-format on
}

std::string notice_for(const flag& entry, std::string_view circumstance) {
  return fmt::format("{}--{}{} has no effect {}", entry.letter != 0 ? spelling(entry) + " (" : "",
                     entry.name, entry.letter != 0 ? ")" : "", circumstance);
}

/// `word` is one of the feature's `flags`, or with `ignored` one of its `ignored_flags`.
flag absent_flag(benchmark_arguments& args, const absent_feature& missing, std::string_view word,
                 bool ignored) {
  const std::string name(word.substr(0, word.find('=')));
  flag entry{name == "use_rss" ? 'G' : '\0', name, name == word ? "" : "VALUE", "", {}};
  const std::string lack = fmt::format("in verbench, which has no {}", missing.feature);
  const ignored_flag lacking{{failure::unsupported, fmt::format("--{} is not {}", name, lack),
                              "leave it out, or run perftest for this test"},
                             notice_for(entry, lack)};
  entry.apply = [&args, lacking, ignored,
                 off_at_0 = word.ends_with("=0")](const flag_value& given) {
    if (!ignored && !(off_at_0 && given.number() == 0)) throw error(lacking.refusal);
    args.ignored_flags.push_back(lacking);
  };
  return entry;
}

action misplaced(benchmark_arguments& args, const program_info& program,
                 const benchmark_flag& each) {
  const std::string programs = names_of(each.programs);
  const std::string applies = fmt::format(
      "applies {} {}", programs.starts_with("all programs but") ? "to" : "only to", programs);
  const ignored_flag unsuited{
      {failure::bad_usage, fmt::format("{} {}", spelling(each.entry), applies),
       fmt::format("leave it out of {}", program.name)},
      notice_for(each.entry, "here: it " + applies)};
  return [&args, unsuited, otherwise = each.otherwise](const flag_value& /*given*/) {
    if (otherwise == if_misplaced::refuse) throw error(unsuited.refusal);
    if (otherwise == if_misplaced::tolerate) return args.notices.push_back(unsuited.notice);
    args.ignored_flags.push_back(unsuited);
  };
}

}  // namespace

std::span<const absent_feature> absent_features() { return absent; }

flag flag_of(const option_descriptor& option, options& into) {
  const option_flag& spelled = option.flag;
  const auto apply = [&option, &into](const flag_value& given) {
    option.visit([&](auto& field) { read_option(option, given, field); }, into);
  };
  return {spelled.letter, std::string(spelled.name), spelled.argument, std::string(spelled.help),
          apply,          std::string(spelled.alias)};
}

std::vector<benchmark_flag> benchmark_flags(benchmark_arguments& args) {
  std::vector<benchmark_flag> flags;
  const auto add_to_section = [&](benchmark_flag each) {
    const auto end = std::ranges::upper_bound(flags, each.section, {}, &benchmark_flag::section);
    flags.insert(end, std::move(each));
  };
  std::ranges::for_each(variant_flags(args), add_to_section);
  for (const option_descriptor& option : option_table) {
    if (!option.flag.name.empty()) add_to_section(benchmark_flag_of(option, args));
  }
  std::ranges::for_each(program_flags(args), add_to_section);
  return flags;
}

std::vector<flag> flags_to_parse(const program_info& program, benchmark_arguments& args) {
  std::vector<flag> table;
  for (benchmark_flag& each : benchmark_flags(args)) {
    const bool applies = (each.programs & program_of(program.default_variant, program.mode)) != 0;
    // No perftest command line runs a mix. Its table always shows Gb/s.
    if (program.default_variant.is_mix() && each.entry.name != "report_gbits")
      each.otherwise = if_misplaced::refuse;
    if (!applies && each.otherwise != if_misplaced::parse)
      each.entry.apply = misplaced(args, program, each);
    table.push_back(std::move(each.entry));
  }
  for (const absent_feature& missing : absent) {
    for (const flag_value& word : flag_value{"", missing.flags}.split(' '))
      table.push_back(absent_flag(args, missing, word.value, false));
    if (missing.ignored_flags.empty()) continue;
    for (const flag_value& word : flag_value{"", missing.ignored_flags}.split(' '))
      table.push_back(absent_flag(args, missing, word.value, true));
  }
  return table;
}

// NOLINTNEXTLINE(misc-no-recursion): each call has fewer programs
std::string names_of(program_set programs) {
  namespace in = for_programs;
  if (programs == in::mix) return "verbench mix";
  const bool is_nearly_all = (programs & (in::ib | in::raw_traffic) & ~in::burst_lat) ==
                             ((in::ib | in::raw_traffic) & ~in::burst_lat);
  if (is_nearly_all && programs != in::all)
    return "all programs but " + names_of(in::all & ~programs);
  if ((programs & in::mix) != 0 && programs != in::all) {
    std::string others = names_of(programs & ~in::mix);
    if (const std::size_t last = others.rfind(" and "); last != std::string::npos)
      others.replace(last, 5, ", ");
    return others + " and verbench mix";
  }
  switch (programs) {
    case in::all: return "all programs";
    case in::lat: return "the ib_*_lat programs and raw_ethernet_lat";
    case in::lat | in::burst_lat: return "latency tests";
    case in::with_samples: return "latency tests and raw_ethernet_fs_rate";
    case in::bw | in::burst_lat: return "bandwidth tests and raw_ethernet_burst_lat";
    case in::bw: return "bandwidth tests";
    case in::ib: return "the ib_* programs";
    case in::ib& in::bw: return "the ib_*_bw programs";
    case in::raw: return "the raw_ethernet_* programs";
    default: break;
  }
  const bool abbreviate = std::popcount(programs) > 2;
  std::vector<std::string> names;
  for (const program_family& family : program_families) {
    if (abbreviate && !family.raw && (programs & 0b11) == 0b11) {
      names.push_back(fmt::format("{}_*", family.name));
    } else {
      if ((programs & 0b01) != 0) names.push_back(fmt::format("{}_lat", family.name));
      if ((programs & 0b10) != 0) names.push_back(fmt::format("{}_bw", family.name));
    }
    programs >>= 2;
  }
  if ((programs & 0b01) != 0) names.emplace_back("raw_ethernet_burst_lat");
  if ((programs & 0b10) != 0) names.emplace_back("raw_ethernet_fs_rate");
  return join_with_and(names);
}

std::string no_effect_notice(std::string_view name, std::string_view circumstance) {
  benchmark_arguments unused;
  for (const benchmark_flag& each : benchmark_flags(unused)) {
    if (each.entry.name == name) return notice_for(each.entry, circumstance);
  }
  throw std::logic_error(fmt::format("there is no flag --{}", name));
}

}  // namespace verbench::tools

/// Makes the library's messages name flags in every program that links these flags.
std::string verbench::flag_for_option(std::string_view name) {
  // Names that have no flag in the table, or whose usual flag is another one.
  constexpr auto others = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"connection", "-c"},
      {"exchange::rdma_cm", "-R"},
      {"verb::write_imm", "--write_with_imm"},
      {"verbench soft", "-d soft0"},
      {"keep_samples", "-U or -H"},
      {"sizes", "-s"},
      {"load_sweep", "--load sweep"},
      {"time_limit_s", "the time limit"},
      {"rate_limit.by", "--rate_limit_type"},
      {"software", "SW"},
      {"static_rate", "HW"},
      {"packet_pacing", "PP"},
      {"steering::multicast", "--raw_mcast"},
      {"frames.local_ip", "-j"},
      {"frames.remote_ip", "-J"},
      {"frames.local_port", "-k"},
      {"frames.remote_port", "-K"},
      {"frames.ethertype", "--ethertype"},
      {"frames.forwards", "--mac_fwd"},
  });
  for (const auto& [other, spelled] : others) {
    if (other == name) return std::string(spelled);
  }
  const auto* const option = std::ranges::find(option_table, name, &option_descriptor::name);
  if (option == option_table.end() || option->flag.name.empty()) return {};
  options unused;
  return tools::spelling(tools::flag_of(*option, unused));
}
