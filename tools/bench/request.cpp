// The benchmarks' one table of flags.

#include "bench/request.hpp"

#include <strings.h>

#include <vector>

#include <fmt/format.h>

#include <verbench/protocol/validate.hpp>
#include <verbench/version.hpp>

#include "common/command_line.hpp"

namespace verbench::tools {
namespace {

using detail::refuse;

bool spells(std::string_view typed, std::string_view word) {
  return ::strcasecmp(std::string(typed).c_str(), std::string(word).c_str()) == 0;
}

void set_connection(request& asked, const use& given) {
  for (const auto kind : {connection_kind::rc, connection_kind::uc, connection_kind::ud}) {
    if (!spells(given.value, name(kind))) continue;
    asked.variant.connection = kind;
    asked.connection_given = true;
    return;
  }
  refuse(fmt::format("-c '{}' is not a connection type that verbench runs", given.value),
         "use RC, UC or UD");
}

void set_atomic_type(request& asked, const use& given) {
  if (!is_atomic(asked.variant.verb))
    refuse("-A applies only to atomics", "use ib_atomic_lat or ib_atomic_bw");
  for (const auto verb : {verb_kind::fetch_add, verb_kind::compare_swap}) {
    if (!spells(given.value, atomic_type_of(verb))) continue;
    asked.variant.verb = verb;
    asked.atomic_given = true;
    return;
  }
  refuse(fmt::format("-A '{}' is not an atomic operation", given.value),
         "use FETCH_AND_ADD or CMP_AND_SWAP");
}

void set_gigabits(request& asked) {
  if (asked.variant.test != test_kind::bandwidth) {
    refuse("--report_gbits applies only to bandwidth tests", "leave it out of a latency test");
  }
  asked.unit = report::bandwidth_unit::gigabits;
}

std::vector<flag> flags_for(request& asked, bool& wants_help) {
  options& to = asked.wanted;
  const auto number = [](options::number& field) {
    return [&field](const use& given) { field = given.number(); };
  };
  const auto bytes = [](options::number& field) {
    return [&field](const use& given) { field = given.bytes(); };
  };
  const auto on = [](bool& field) { return [&field](const use& /*given*/) { field = true; }; };
  const auto text = [](auto& field) {
    return [&field](const use& given) {
      if (given.value.empty())
        refuse(given.flag + " was given an empty name", "give it one, or leave it out");
      field = std::string(given.value);
    };
  };
  // clang-format off
  return {
    {0,   "loopback",          "",        "Run both ends in this process", on(asked.loopback)},
    {'d', "ib-dev",            "NAME",    "Device; soft0 is the embedded one (default: an active one that reaches the peer)", text(to.device)},
    {'i', "ib-port",           "N",       "Port of the device (default: an active one)", number(to.device_port)},
    {'x', "gid-index",         "N",       "GID entry (default: none on InfiniBand, else one that matches the peer's)", number(to.gid_index)},
    {'p', "port",              "N",       "Control port; 0 has a server pick a free one (18515)", number(to.control_port)},
    {'R', "rdma_cm",           "",        "Connect through rdma_cm; RC and UD", on(asked.variant.rdma_cm)},
    {'c', "connection",        "TYPE",    "RC, UC (sends and writes) or UD (sends) (RC)", [&](const use& given) { set_connection(asked, given); }},
    {'A', "atomic_type",       "TYPE",    "Atomics: FETCH_AND_ADD or CMP_AND_SWAP (FETCH_AND_ADD)", [&](const use& given) { set_atomic_type(asked, given); }},
    {'s', "size",              "BYTES",   "Message size, with K, M or G for powers of 1024 (latency 2, bandwidth 64K, atomics 8)", bytes(to.size)},
    {'a', "all",               "",        "Every power of two from 2 bytes to 8M, or to the MTU with UD", on(to.all_sizes)},
    {'n', "iters",             "N",       "Messages for each queue pair and size (1000; ib_write_bw 5000)", number(to.iterations)},
    {'D', "duration",          "SECONDS", "Run each size for a time; a quarter, rounded down, at each end is not measured", number(to.duration_s)},
    {'q', "qp",                "N",       "Bandwidth: queue pairs (1)", number(to.queue_pairs)},
    {'b', "bidirectional",     "",        "Bandwidth: both ends send", on(to.bidirectional)},
    {'m', "mtu",               "BYTES",   "256, 512, 1024, 2048 or 4096 (default: the lower active MTU)", bytes(to.mtu)},
    {'t', "tx-depth",          "N",       "Depth of each send queue (latency 1, bandwidth 128)", number(to.tx_depth)},
    {'r', "rx-depth",          "N",       "Sends: receives kept posted (512; with UC and UD, -n up to 16000)", number(to.rx_depth)},
    {'I', "inline_size",       "BYTES",   "Sends and writes: largest inline message (latency: up to 236, bandwidth 0)", bytes(to.inline_size)},
    {'l', "post_list",         "N",       "Bandwidth: requests in each post (1)", number(to.post_list)},
    {'Q', "cq-mod",            "N",       "Bandwidth: signal every Nth request (100; 1 above 8K; -l if that is given)", number(to.signal_interval)},
    {'o', "outs",              "N",       "Reads and atomics: most in flight (default: what both devices allow)", number(to.outstanding_reads)},
    {0,   "use_old_post_send", "",        "Post with ibv_post_send even where the device has ibv_wr_*", on(to.use_old_post_send)},
    {0,   "data_validation",   "",        "Check every byte of every message; the run is then made in bursts", on(to.data_validation)},
    {0,   "timeout",           "SECONDS", "Limit on time without progress, once more for each 64M in -s x -Q x -q (10)", number(to.timeout_s)},
    {0,   "max_memory",        "BYTES",   "Most memory for buffers and queues (8G on a server, unlimited on a client)", bytes(to.max_memory)},
    {0,   "report_gbits",      "",        "Bandwidth: show Gb/sec in place of MiB/sec", [&](const use&) { set_gigabits(asked); }},
    {0,   "json",              "FILE",    "Write the whole result there, after a failure too", text(asked.json_path)},
    {'F', "CPU-freq",          "",        "Show no CPU frequency warning; the clock's rate is constant, so there never is one", [](const use&) {}},
    {'V', "version",           "",        "Show the version", [&](const use&) { asked.only_print = fmt::format("Version: verbench {}\n", version); }},
    {'h', "help",              "",        "Show this", on(wants_help)},
  };
  // clang-format on
}

std::string help_for(std::string_view program, std::span<const flag> table) {
  return fmt::format(
      "Usage:\n"
      "  {0} [FLAGS]             serve one client, which says what to run\n"
      "  {0} [FLAGS] HOST        run against the server on HOST\n"
      "  {0} [FLAGS] --loopback  run both ends here\n\n"
      "Flags:\n{1}\n"
      "Exit codes: 0 success, 1 the run failed, 2 bad usage, 77 the device cannot do this test.\n",
      program, describe(table));
}

void read_role(request& asked, const std::vector<std::string>& hosts) {
  if (hosts.size() > 1)
    refuse(fmt::format("'{}' and '{}' both look like hosts", hosts[0], hosts[1]), "name one");
  if (!hosts.empty()) {
    const std::string& host = hosts.front();
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    asked.host = bracketed ? host.substr(1, host.size() - 2) : host;
    if (asked.host->empty()) refuse("the host is empty", "name one, or give none to be the server");
  }
  if (asked.loopback && asked.host)
    refuse(fmt::format("--loopback has no use for the host '{}'", *asked.host),
           "give one or the other");
  if (asked.loopback && asked.wanted.control_port)
    refuse("-p has no effect with --loopback, which opens no port", "leave it out");
  if (asked.host && asked.wanted.control_port == 0U)
    refuse("-p 0 suits only a server", "use the port that the server printed");
}

}  // namespace

std::string_view atomic_type_of(verb_kind verb) {
  return verb == verb_kind::compare_swap ? "CMP_AND_SWAP" : "FETCH_AND_ADD";
}

request read_request(std::string_view program, variant_id usual, std::span<char*> arguments) {
  request asked;
  asked.variant = usual;
  bool wants_help = false;
  const std::vector<flag> table = flags_for(asked, wants_help);
  const std::vector<std::string> hosts = parse(arguments, table);
  if (wants_help) asked.only_print = help_for(program, table);
  if (asked.only_print) return asked;
  read_role(asked, hosts);
  detail::validate(asked.variant, asked.wanted);
  return asked;
}

}  // namespace verbench::tools
