#include "suite/arguments.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/memory_choice.hpp>

#include "bench/flags.hpp"
#include "bench/values.hpp"
#include "common/command_line.hpp"
#include "common/output.hpp"
#include "common/whole_file.hpp"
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
      {0, "repeat", "N",
       "Run the whole suite N times, so that a comparison can measure the noise (default 1)",
       [&](const flag_value& given) { rounds = given.number(); }},
      {0, "json", "FILE",
       "Write all results as JSON to FILE, updated after each test; - means stdout",
       [&](const flag_value& given) { args.json_path = given.text(); }},
      {0, "junit", "FILE", "Write JUnit XML to FILE, updated after each test; - means stdout",
       [&](const flag_value& given) { args.junit_path = given.text(); }},
      {0, "baseline", "FILE",
       "Compare this run with the earlier result in FILE, and exit with 3 on a regression",
       [&](const flag_value& given) { args.baseline_path = given.text(); }},
  };
  for (const option_descriptor* option : gpu_options()) table.push_back(memory_flag(*option, args));
  for (const flag& each : results::criteria_flags(args.criteria)) table.push_back(each);
  table.insert(table.end(),
               {{0, "list", "",
                 "Check the suite file and list each test's command line, without running any",
                 select(arguments::action::list)},
                {0, "print", "", "Print the suite's TOML file, to copy and edit",
                 select(arguments::action::print)},
                {'h', "help", "", "Show this help", select(arguments::action::help)}});
  return with_port_flags(to, table);
}

std::string help_with(std::span<const flag> table) {
  std::string text =
      "Usage: verbench suite NAME|FILE HOST          Test the link to verbench serve on HOST\n"
      "       verbench suite NAME|FILE --loopback    Run both ends of each test on this host\n\n"
      "Runs a list of tests on one link, and gives one verdict. NAME is a built-in suite, and\n"
      "FILE is your own suite in TOML. Example: verbench suite quick node2 --json run.json\n\n"
      "Built-in suites:\n";
  for (const built_in_suite& each : built_in_suites()) {
    const plan rows = read_plan(find_suite(std::string(each.name)), static_placeholders({}));
    text += fmt::format("  {:<10}{}\n", each.name, rows.description);
  }
  return text + "\nFlags:\n" + describe(table);
}

void read_operands(arguments& args, const std::vector<std::string>& words) {
  if (words.empty()) throw_usage("no suite given", "--help lists those that are built in");
  args.suite = words.front();
  args.link.host = single_host(std::span(words).subspan(1));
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
  if (std::error_code absent; std::filesystem::exists(args.suite, absent))
    register_file("the suite", args.suite, false);
  if (!args.token_file.empty()) register_file("--token-file", args.token_file, false);
  if (args.baseline_path) register_file("--baseline", *args.baseline_path, false);
  if (args.json_path) register_file("--json", *args.json_path, true);
  if (args.junit_path) register_file("--junit", *args.junit_path, true);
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

std::vector<std::string> arguments::command_for(const planned_row& row) const {
  if (row.kind == row_kind::command) return row.words;
  std::vector<std::string> words{row.words.front()};
  const auto add = [&](std::string_view flag, const options::number& value) {
    if (value) words.push_back(fmt::format("--{}={}", flag, *value));
  };
  // The suite file's options come later on the line, so they override these.
  const std::string& device = row.device.empty() ? link.opts.device : row.device;
  if (!device.empty()) words.push_back("--ib-dev=" + device);
  add("ib-port", link.opts.device_port);
  if (row.kind == row_kind::benchmark) add("gid-index", link.opts.gid_index);
  for (const std::string& flag : memory_flags_for(row)) words.push_back(flag);
  words.insert(words.end(), row.words.begin() + 1, row.words.end());
  if (row.kind == row_kind::port_check) {
    words.insert(words.begin(), "verbench");
  } else if (link.host) {
    add("port", link.opts.control_port);
    if (!token_file.empty()) words.push_back("--token-file=" + token_file);
    if (row.by_rdma_cm) words.emplace_back("--control_by_tcp");
    words.push_back(*link.host);
  } else if (link.loopback) {
    words.emplace_back("--loopback");
  }
  return words;
}

placeholders static_placeholders(const arguments& args) {
  const std::string& device = args.link.opts.device;
  return {{"host", args.link.host.value_or("{host}")},
          {"hosts", "{hosts}"},
          {"device", device.empty() ? "{device}" : device},
          {"json", std::string(json_placeholder)}};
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
  read_operands(args, operands);
  check_range("--repeat", rounds, 1, 100);
  args.rounds = static_cast<std::uint32_t>(rounds.value_or(1));
  reject_if_missing(args.criteria != results::criteria{} && !args.baseline_path,
                    "a flag for comparing", "--baseline");
  reject_if_both(args.wanted != arguments::action::run &&
                     (rounds || args.json_path || args.junit_path || args.baseline_path),
                 "--list or --print", "--repeat, --json, --junit or --baseline");
  check_peer(args);
  check_files(args);
  return args;
}

}  // namespace verbench::tools::suite
