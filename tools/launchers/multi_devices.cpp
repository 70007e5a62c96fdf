// run_perftest_multi_devices: one side of a benchmark for each of several devices, all at once.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "common/output.hpp"
#include "common/signals.hpp"
#include "launchers/launched.hpp"
#include "launchers/launchers.hpp"

namespace verbench::tools {
namespace {

constexpr std::size_t first_control_port = 15000;
constexpr std::size_t max_devices = 256;

constexpr std::string_view multi_devices_usage =
    R"(Usage: {0} -d DEVICES -C COMMAND [FLAGS]            Run the servers
       {0} -d DEVICES -C COMMAND -r HOST [FLAGS]    Run their clients

Runs COMMAND once for each device, all at the same time. It adds -d DEVICE and -p PORT to
each, with ports from 15000 up, so the Nth client meets the Nth server.

Example: {0} -d mlx5_0,mlx5_1 -C "ib_write_bw -D 3" -r node2
)";

/// Each list has an item for each device, or is empty.
struct device_runs {
  std::string command;
  std::string host;
  std::vector<std::string> devices;
  std::vector<std::string> cores;
  std::vector<std::string> ports;
  std::vector<std::string> gid_indexes;

  /// bash reads `command`, as perftest's launcher does. It never reads the words that follow.
  [[nodiscard]] std::vector<std::string> command_for(std::size_t index) const {
    const std::string script = command.substr(0, command.find_last_not_of(" \t\n") + 1) + " \"$@\"";
    std::vector<std::string> words{"bash", "-c", script, "bash"};
    words.insert(words.end(),
                 {"-d", devices[index], "-p", std::to_string(first_control_port + index)});
    if (!ports.empty()) words.insert(words.end(), {"-i", ports[index]});
    if (!gid_indexes.empty()) words.insert(words.end(), {"-x", gid_indexes[index]});
    if (!host.empty()) words.push_back(host);
    return words;
  }

  void check() const {
    if (devices.empty()) throw_usage("the devices are missing", "list them with -d");
    if (command.find_first_not_of(" \t\n") == std::string::npos)
      throw_usage("the command is missing", "give it with -C");
    check_range("the number of devices", devices.size(), 1, max_devices);
    std::ranges::for_each(cores, check_cores);
    for (const auto& [flag, list] :
         {std::pair{"-c", &cores}, {"-i", &ports}, {"-x", &gid_indexes}}) {
      if (list->empty() || list->size() == devices.size()) continue;
      throw_usage(
          fmt::format("-d lists {} devices, and {} lists {}", devices.size(), flag, list->size()),
          "give one value for each device");
    }
  }
};

std::vector<flag> flags_for(device_runs& runs, launcher_options& opts) {
  const auto text = [](std::string& field) {
    return [&field](const flag_value& given) { field = given.text(); };
  };
  const auto list = [](std::vector<std::string>& field) {
    return [&field](const flag_value& given) {
      field.clear();
      for (const flag_value& item : given.split(',')) field.push_back(item.text());
    };
  };
  // clang-format off
  std::vector<flag> table{
    {'d', "devices",     "LIST",    "RDMA devices, separated by commas; a device may be listed twice", list(runs.devices)},
    {'C', "cmd",         "COMMAND", "The benchmark and its flags, as one line for bash, without the server's name", text(runs.command)},
    {'r', "remote",      "HOST",    "Run clients of the servers on this host (default: run servers)", text(runs.host)},
    {'c', "cores",       "LIST",    "The core for each device's process, or a range of cores such as 0-3", list(runs.cores)},
    {'i', "ib_ports",    "LIST",    "The port of each device; replaces the command's -i", list(runs.ports)},
    {'x', "gid_indexes", "LIST",    "The GID index for each device; replaces the command's -x", list(runs.gid_indexes)},
  };
  // clang-format on
  for (flag& each : launcher_flags(
           opts,
           "Once one server has finished its run, how long the others may still wait for a client"))
    table.push_back(std::move(each));
  return table;
}

/// perftest's launcher skips each word that it does not know. Returns the other words.
std::vector<char*> without_unknown_words(std::string_view program, std::span<char*> argv,
                                         std::span<const flag> table) {
  std::vector<char*> kept{argv.front()};
  for (std::size_t i = 1; i < argv.size(); ++i) {
    const std::string_view word = argv[i];
    const std::string_view spelled = word.substr(0, word.find('='));
    const auto known = std::ranges::find_if(table, [&](const flag& each) {
      return word == spelling(each) || spelled == "--" + each.name;
    });
    if (known == table.end()) {
      say(program, fmt::format("'{}' has no effect: the benchmark's flags go inside -C", word));
      continue;
    }
    kept.push_back(argv[i]);
    if (!known->argument.empty() && spelled == word && i + 1 < argv.size())
      kept.push_back(argv[++i]);
  }
  return kept;
}

/// The clients start together. So once one server has finished its run, a server that still waits
/// for its client will never get one.
void await_all(std::list<launched>& processes, bool are_servers, std::chrono::seconds timeout,
               const std::stop_token& stop) {
  std::optional<deadline> last_call;
  for (bool all_ended = false; !all_ended && !stop.stop_requested();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const bool too_late = last_call && detail::expired(*last_call);
    if (too_late) last_call = detail::after(timeout);
    all_ended = true;
    for (launched& each : processes) {
      if (each.await()) {
        if (are_servers && !last_call && each.exit_code() == 0) last_call = detail::after(timeout);
        continue;
      }
      all_ended = false;
      if (!too_late) continue;
      if (const group_activity seen = each.activity(); seen.listens && !seen.is_connected)
        each.abandon(
            fmt::format("it had no client {} s after another had finished", timeout.count()));
    }
  }
}

}  // namespace

int run_perftest_multi_devices(std::string_view name, std::span<char*> argv) {
  device_runs runs;
  launcher_options opts{.timeout = std::chrono::seconds(60)};
  const std::vector<flag> table = flags_for(runs, opts);
  std::vector<char*> known_words = without_unknown_words(name, argv, table);
  parse(known_words, table);
  if (print_help_or_version(opts, fmt::format(multi_devices_usage, name), table)) return 0;
  runs.check();

  const std::stop_token stop = stop_on_signals();
  const bool are_servers = runs.host.empty();
  std::list<launched> processes;
  for (std::size_t i = 0; i < runs.devices.size(); ++i) {
    processes.emplace_back(
        fmt::format("the {} on {}, with port {},", are_servers ? "server" : "client",
                    runs.devices[i], first_control_port + i),
        runs.cores.empty() ? "" : runs.cores[i], runs.command_for(i));
  }
  await_all(processes, are_servers, opts.timeout, stop);
  return conclude_launch(name, processes);
}

}  // namespace verbench::tools
