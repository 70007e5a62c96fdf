#include "suite/arguments.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/memory_choice.hpp>

#include "bench/flags.hpp"
#include "bench/values.hpp"
#include "common/command_line.hpp"
#include "common/output.hpp"
#include "common/prometheus.hpp"
#include "common/whole_file.hpp"
#include "rails/pairing.hpp"
#include "remote/gpus.hpp"

namespace verbench::tools::suite {
namespace {

/// The benchmarks' flag, which is also kept to pass it on.
flag memory_flag(const option_descriptor& option, arguments& args) {
  flag entry = flag_of(option, args.link.opts);
  if (option.field == option_field(&options::peer_memory)) return entry;
  entry.apply = [&args, original = entry](const flag_value& given) {
    original.apply(given);
    args.gpu_flags.push_back(
        fmt::format("--{}{}{}", original.name, original.argument.empty() ? "" : "=", given.value));
  };
  return entry;
}

void read_peer_device(const flag_value& given, arguments& args) {
  const std::vector<flag_value> parts = given.split(':');
  if (parts.size() > 2) throw_usage("--peer-device takes DEVICE or DEVICE:PORT, as in mlx5_0:1");
  args.peer_device = parts.front().text();
  if (parts.size() == 2) args.peer_port = parts.back().number();
  check_range("the port of --peer-device", args.peer_port, 1, 255);
}

void read_setting(const flag_value& given, placeholders& settings) {
  const std::size_t equals = given.value.find('=');
  if (equals == std::string_view::npos)
    throw_usage(fmt::format("--set takes NAME=VALUE, not '{}'", given.value));
  settings[std::string(given.value.substr(0, equals))] = given.value.substr(equals + 1);
}

std::vector<flag> flags_for(arguments& args, options::number& rounds) {
  options& to = args.link.opts;
  const auto select = [&](arguments::action other) {
    return [&args, other](const flag_value& /*given*/) { args.wanted = other; };
  };
  std::vector<flag> table{
      {0, "loopback", "", "Run both ends of each test on this host, with no server",
       [&](const flag_value& /*given*/) { args.link.loopback = true; }},
      {'p', "port", "N", "TCP port of verbench serve on HOST (default 18515)",
       [&](const flag_value& given) { to.control_port = given.number(); }},
      {0, "token-file", "FILE",
       "Read the access token for verbench serve from FILE, a copy of the server's token file",
       [&](const flag_value& given) {
         if (is_stream(given.text()))
           throw_usage("--token-file cannot be a pipe, since each row reads it", "name a file");
         to.token = token_from(given);
         args.token_file = given.text();
       }},
      {0, "dscp", "N", "DSCP for each ib_* benchmark that sets no traffic class of its own",
       [&](const flag_value& given) { to.dscp = given.number(); }},
      {0, "remote-shell", "COMMAND",
       "Run the suite's commands for HOST through COMMAND HOST, instead of ssh HOST",
       [&](const flag_value& given) { args.remote_shell = given.text(); }},
      {0, "peer-device", "DEVICE[:PORT]",
       "Use this RDMA device on HOST, for what the suite starts there through ssh",
       [&](const flag_value& given) { read_peer_device(given, args); }},
      {0, "allow-changes", "",
       "Run the tests that change the hosts, such as by mounting; --list shows their commands",
       [&](const flag_value& /*given*/) { args.allow_changes = true; }},
      {0, "only", "PATTERN",
       "Run only the tests whose name contains or matches PATTERN, and those that they need",
       [&](const flag_value& given) { args.only.push_back(given.text()); }},
      {0, "set", "NAME=VALUE", "Give one of the suite's variables another value, as in large=4G",
       [&](const flag_value& given) { read_setting(given, args.settings); }},
      {0, "repeat", "N",
       "Run the whole suite N times, so that a comparison can measure the noise (default 1)",
       [&](const flag_value& given) { rounds = given.number(); }},
      {0, "json", "FILE",
       "Write all results as JSON to FILE, updated after each test; - means stdout",
       [&](const flag_value& given) { args.json_path = given.text(); }},
      {0, "junit", "FILE", "Write JUnit XML to FILE, updated after each test; - means stdout",
       [&](const flag_value& given) { args.junit_path = given.text(); }},
      prometheus_flag(args.prometheus_path),
      {0, "baseline", "FILE",
       "Compare this run with the earlier result in FILE, and exit with 3 on a regression",
       [&](const flag_value& given) { args.baseline_path = given.text(); }},
  };
  for (const option_descriptor* option : gpu_options()) table.push_back(memory_flag(*option, args));
  for (const flag& each : results::criteria_flags(args.criteria)) table.push_back(each);
  table.insert(
      table.end(),
      {{0, "list", "", "Check the suite and list every command of each test, without running any",
        select(arguments::action::list)},
       {0, "print", "", "Print the suite's TOML file, to copy and edit",
        select(arguments::action::print)},
       {0, "agent", "",
        "Run commands for another verbench suite, which starts this through ssh; not for users",
        select(arguments::action::agent)},
       {'h', "help", "", "Show this help", select(arguments::action::help)}});
  return with_port_flags(to, table);
}

std::string help_with(std::span<const flag> table) {
  std::string text =
      "Usage: verbench suite NAME|FILE... HOST          Test the link to HOST, the server\n"
      "       verbench suite NAME|FILE... --loopback    Run both ends of each test on this host\n\n"
      "Runs a list of tests on one link, and gives one verdict. NAME is a built-in suite, and\n"
      "FILE is your own suite in TOML. Benchmarks use verbench serve on HOST. Other commands for\n"
      "HOST go through ssh, and a suite that uses ssh starts verbench serve if none is running.\n"
      "Example: verbench suite quick node2 --json run.json\n\n"
      "Built-in suites:\n";
  for (const built_in_suite& each : built_in_suites()) {
    const plan rows = read_plan(std::array{find_suite(std::string(each.name))}, {});
    text += fmt::format("  {:<10}{}\n", each.name, rows.description);
  }
  return text + "\nFlags:\n" + describe(table);
}

void read_operands(arguments& args, const std::vector<std::string>& words) {
  if (words.empty()) throw_usage("no suite given", "--help lists those that are built in");
  // A host may have the name of a suite, so the last word is a suite only if no host is needed.
  std::error_code absent;
  const std::string& last = words.back();
  const bool needs_host = args.wanted == arguments::action::run && !args.link.loopback;
  const bool is_path = last.ends_with(".toml") || last.find('/') != std::string::npos;
  const bool names_suite =
      is_path || is_built_in(last) || std::filesystem::is_regular_file(last, absent);
  const bool has_host = words.size() > 1 && !is_path && (needs_host || !names_suite);
  args.suites.assign(words.begin(), words.end() - (has_host ? 1 : 0));
  if (has_host) args.link.host = single_host(std::span(words).last(1));
  if (has_host && names_suite)
    say(program_name,
        fmt::format("'{}' is the last word, so it names the host and not a suite", last));
  if (args.suites.size() > max_suites)
    throw_usage(fmt::format("one command takes at most {} suites", max_suites));
  for (const std::string& each : args.suites) {
    if (std::ranges::count(args.suites, each) > 1)
      throw_usage(fmt::format("the suite '{}' is named twice", each), "--repeat runs it again");
  }
  reject_if_both(args.wanted == arguments::action::print && args.suites.size() > 1, "--print",
                 "several suites");
  reject_if_both(args.wanted == arguments::action::print && !args.only.empty(), "--print",
                 "--only");
  reject_if_both(args.wanted == arguments::action::print && !args.settings.empty(), "--print",
                 "--set");
  // A row's command would read such a host as a flag.
  if (args.link.host.value_or("").starts_with('-'))
    throw_usage(fmt::format("'{}' is not a host", *args.link.host));
}

void check_peer(const arguments& args) {
  const benchmark_arguments& link = args.link;
  check_ranges({}, link.opts);
  detail::check_memory(link.opts);
  reject_if_both(link.loopback && link.host, "--loopback", "a host");
  reject_if_missing(!link.host && !link.loopback && link.opts.control_port, "-p", "a host");
  reject_if_missing(!link.host && !args.token_file.empty(), "--token-file", "a host");
  reject_if_both(link.loopback && args.remote_shell, "--loopback", "--remote-shell");
  reject_if_both(link.loopback && !args.peer_device.empty(), "--loopback", "--peer-device");
  if (link.host && link.opts.control_port == 0U)
    throw_usage("-p 0 suits only a server", "use the port that the server printed");
  if (args.wanted == arguments::action::run && !link.loopback && !link.host)
    throw_usage("a suite needs a server",
                "name a host that runs verbench serve, or give --loopback");
}

/// Output files are rewritten after each row, so none may be another file on the command line.
void check_files(const arguments& args) {
  std::map<std::filesystem::path, std::string_view> uses;
  const auto register_file = [&](std::string_view flag, const std::string& path, bool written) {
    if (written) check_writable(flag, path);
    std::error_code absent;
    const auto [earlier, is_new] = uses.emplace(
        std::filesystem::weakly_canonical(std::filesystem::absolute(path), absent), flag);
    if (written && !is_new)
      throw_usage(fmt::format("{} would overwrite the file of {}", flag, earlier->second),
                  "name another");
  };
  for (const std::string& suite : args.suites) {
    if (std::error_code absent; std::filesystem::exists(suite, absent))
      register_file("the suite", suite, false);
  }
  if (!args.token_file.empty()) register_file("--token-file", args.token_file, false);
  if (args.baseline_path) register_file("--baseline", *args.baseline_path, false);
  if (args.json_path) register_file("--json", *args.json_path, true);
  if (args.junit_path) register_file("--junit", *args.junit_path, true);
  if (args.prometheus_path) register_file("--prometheus", *args.prometheus_path, true);
}

}  // namespace

void arguments::write_json_to(const std::string& path) {
  json_path = path;
  check_files(*this);
}

bool arguments::uses_gpu(const planned_row& row) const {
  if (row.memory != row_memory::unspecified) return row.memory != row_memory::host;
  return row.is_benchmark() && !gpu_flags.empty();
}

bool arguments::peer_uses_gpu(const planned_row& row) const {
  if (row.peer_memory.empty() && row.memory == row_memory::host) return false;
  const std::string& peer = row.peer_memory.empty() ? link.opts.peer_memory : row.peer_memory;
  return row.is_benchmark() && !peer.empty() && peer != "host";
}

void arguments::check_memory_flags(const plan& rows) const {
  const auto check = [&](std::string_view flag, const auto& takes_it) {
    if (std::ranges::any_of(rows.rows, takes_it)) return;
    throw_usage(fmt::format("{} would apply to no test of this suite", flag),
                "it is only for benchmarks whose options leave that memory open");
  };
  if (!gpu_flags.empty()) {
    check(gpu_flags.front(), [&](const planned_row& row) {
      return uses_gpu(row) && row.memory != row_memory::named_gpu;
    });
  }
  if (!link.opts.peer_memory.empty()) {
    check("--peer_memory",
          [](const planned_row& row) { return row.is_benchmark() && row.peer_memory.empty(); });
  }
}

void arguments::check_against(const plan& rows) const {
  check_memory_flags(rows);
  if (!peer_device.empty() && !remote_shell &&
      std::ranges::none_of(rows.rows, &planned_row::uses_server)) {
    throw_usage("--peer-device would have no effect, since this suite starts nothing on the server",
                "give verbench serve -d there, or add --remote-shell ssh to have it started");
  }
  const auto changing = std::ranges::count(rows.rows, true, &planned_row::changes);
  if (allow_changes && changing == 0)
    say(program_name, "--allow-changes has no effect, since no test changes the hosts");
  if (!allow_changes && changing != 0 && wanted == action::run) {
    say(program_name,
        "the tests that change the hosts will be skipped; --list shows their commands, and "
        "--allow-changes runs them");
  }
}

std::vector<std::string> arguments::peer_port_flags() const {
  std::vector<std::string> flags;
  if (!peer_device.empty()) flags.push_back("--ib-dev=" + peer_device);
  if (peer_port) flags.push_back(fmt::format("--ib-port={}", *peer_port));
  return flags;
}

std::vector<std::string> arguments::memory_flags_for(const planned_row& row) const {
  std::vector<std::string> flags;
  if (uses_gpu(row) && row.memory != row_memory::named_gpu) {
    flags = gpu_flags;
    if (flags.empty()) flags.push_back(fmt::format("--use_{}=auto", gpu_vendor));
  }
  std::string peer = link.opts.peer_memory;
  // `memory` is about this side only, but a server in the same process would follow its client.
  if (peer.empty() && link.loopback && row.memory == row_memory::gpu) peer = "host";
  // A row in host memory is the baseline for GPUs, so a slow GPU on the server must not lower it.
  if (!peer.empty() && row.memory == row_memory::host) peer = "host";
  if (!peer.empty() && row.is_benchmark() && row.peer_memory.empty())
    flags.push_back("--peer_memory=" + peer);
  return flags;
}

namespace {

std::optional<std::string> flag_for_several_nics(const planned_row& row,
                                                 const benchmark_arguments& link) {
  if (!row.is_benchmark() || !names_many_devices(link.opts.device) || row.has_own_device)
    return std::nullopt;
  if (row.device.empty()) return "--limit_balance=auto";
  // Where rails are joined, the server's fastest NIC would otherwise stand in for a bad one.
  if (link.host && !row.has_peer_device) return fmt::format("--peer_device={}", same_rail);
  return std::nullopt;
}

}  // namespace

std::vector<std::string> arguments::command_for(const planned_row& row) const {
  if (!is_test(row.kind)) return row.steps.front().words;
  if (row.kind == row_kind::command) return row.words;
  std::vector<std::string> words{row.words.front()};
  const auto add = [&](std::string_view flag, const options::number& value) {
    if (value) words.push_back(fmt::format("--{}={}", flag, *value));
  };
  // The suite file's options come later on the line, so they override these.
  const std::string& device = row.device.empty() ? link.opts.device : row.device;
  if (row.on == role::client) {
    if (!device.empty()) words.push_back("--ib-dev=" + device);
    add("ib-port", link.opts.device_port);
  }
  if (auto flag = flag_for_several_nics(row, link)) words.push_back(std::move(*flag));
  if (row.kind == row_kind::benchmark) add("gid-index", link.opts.gid_index);
  if (row.kind == row_kind::benchmark && !row.sets_traffic_class) add("dscp", link.opts.dscp);
  for (const std::string& flag : memory_flags_for(row)) words.push_back(flag);
  words.insert(words.end(), row.words.begin() + 1, row.words.end());
  if (row.is_subcommand) words.insert(words.begin(), "verbench");
  if (row.kind == row_kind::port_check) return words;
  if (link.host) {
    add("port", link.opts.control_port);
    if (!token_file.empty()) words.push_back("--token-file=" + token_file);
    if (row.by_rdma_cm) words.emplace_back("--control_by_tcp");
    words.push_back(*link.host);
  } else if (link.loopback) {
    words.emplace_back("--loopback");
  }
  return words;
}

plan_context arguments::static_context() const {
  plan_context context;
  if (link.host) context.host = *link.host;
  context.device = link.opts.device;
  context.settings = settings;
  return context;
}

arguments parse_arguments(std::span<char*> argv) {
  arguments args;
  options::number rounds;
  const std::vector<flag> table = flags_for(args, rounds);
  const std::vector<std::string> operands = parse(argv, table);
  if (args.wanted == arguments::action::help) {
    print(help_with(table));
    return args;
  }
  if (args.wanted == arguments::action::agent) {
    reject_if_both(!operands.empty(), "--agent", "a suite");
    if (::isatty(STDIN_FILENO) != 0)
      throw_usage("--agent is for verbench suite itself, and cannot use a terminal",
                  "leave -t out of --remote-shell");
    return args;
  }
  read_operands(args, operands);
  check_range("--repeat", rounds, 1, 100);
  args.rounds = static_cast<std::uint32_t>(rounds.value_or(1));
  reject_if_missing(args.criteria != results::criteria{} && !args.baseline_path,
                    "a flag for comparing", "--baseline");
  reject_if_both(args.wanted != arguments::action::run &&
                     (rounds || args.json_path || args.junit_path || args.baseline_path),
                 "--list or --print", "--repeat, --json, --junit or --baseline");
  reject_if_both(args.wanted != arguments::action::run && args.prometheus_path, "--list or --print",
                 "--prometheus");
  check_peer(args);
  check_files(args);
  return args;
}

}  // namespace verbench::tools::suite
