#include "suite/prepare.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <verbench/verbs/port.hpp>

#include "bench/values.hpp"
#include "common/output.hpp"
#include "rails/balance.hpp"
#include "remote/gpus.hpp"
#include "remote/requests.hpp"

namespace verbench::tools::suite {
namespace {

/// The likeliest port of each device.
std::vector<port_facts> one_for_each_device(std::span<const port_facts> ports) {
  std::vector<port_facts> found;
  while (!ports.empty()) {
    const auto next = std::ranges::find_if(ports, [&](const port_facts& each) {
      return each.identity.device != ports.front().identity.device;
    });
    found.push_back(likeliest_of({ports.begin(), next}));
    ports = {next, ports.end()};
  }
  return found;
}

/// A NIC that has trained too low passes every row that is too short to compare the NICs.
void note_slower_ports(std::span<const port_facts> ports) {
  std::vector<rail> active;
  for (const port_facts& each : one_for_each_device(ports)) {
    if (each.active) active.push_back({each.identity, each.identity});
  }
  for (const std::string& notice : slower_rails(active)) say(program_name, notice);
}

/// A server with no RDMA device can still run commands, such as one that loads its driver.
std::vector<port_facts> ports_of(agent_connection& server, bool are_needed) {
  try {
    return server.ports();
  } catch (const error& problem) {
    server.throw_if_lost();
    if (are_needed) throw;
    say(program_name, problem.cause());
    return {};
  }
}

plan_context context_for(const arguments& args, std::span<const port_facts> own,
                         std::span<const port_facts> far) {
  plan_context context = args.static_context();
  context.each_device = one_for_each_device(own);
  context.client = likeliest_of(own);
  if (!far.empty())
    std::tie(context.client, context.server) = likeliest_pair(own, far, context.host);
  if (args.link.host) {
    context.hosts = context.client->identity.name + ',' + context.host;
    return context;
  }
  context.server = context.client;
  // rdma_cm needs the IP address of the port, even within one host.
  context.host = ip_address_of(context.client->identity).value_or("127.0.0.1");
  context.hosts = "localhost,localhost";
  return context;
}

host start_or_find_server(const plan& planned, arguments& args, suite_hosts& hosts) {
  const bool with_gpu = std::ranges::any_of(
      planned.rows, [&](const planned_row& row) { return args.peer_uses_gpu(row); });
  try {
    args.token_file = hosts.start_server(with_gpu);
  } catch (const error& not_started) {
    return find_server(args.link,
                       "no other verbench serve could start there: " + not_started.cause());
  }
  args.link.opts.token = token_from({"--token-file", args.token_file});
  say(program_name, fmt::format("started verbench serve on {} for this run", *args.link.host));
  return find_server(args.link, "see that the firewall lets TCP through to that port");
}

void find_gpu_vendor(arguments& args) {
  try {
    args.gpu_vendor = name(installed_gpu_kind(args.link.opts));
  } catch (const error& problem) {
    detail::throw_if_stopped(args.link.opts.stop);
    args.lack_of_gpu = problem;
  }
}

}  // namespace

host find_server(const benchmark_arguments& link, const std::string& remedy) {
  try {
    return query_server(link);
  } catch (const error& problem) {
    if (problem.kind() != failure::run_failed || link.opts.stop.stop_requested()) throw;
    throw_failure(problem.cause(), remedy);
  }
}

plan prepare(std::span<const suite_file> files, const plan& checked, arguments& args,
             suite_hosts& hosts, suite_result& result) {
  using std::ranges::any_of;
  const options& wanted = args.link.opts;
  const std::vector<port_facts> own = ports_here(wanted.device, detail::narrow(wanted.device_port));
  result.local = likeliest_of(own).identity;
  const bool logs_in =
      args.link.host && (args.remote_shell || any_of(checked.rows, &planned_row::uses_server));
  std::vector<port_facts> far;
  if (logs_in) {
    far = ports_of(
        hosts.agent(role::server),
        !args.peer_device.empty() || any_of(checked.rows, &planned_row::names_server_port));
  }

  plan planned = read_plan(files, context_for(args, own, far));
  check_patterns(planned, args.only);
  planned.rows = schedule(std::move(planned.rows), args.only);
  result.local = planned.client;
  if (names_many_devices(wanted.device)) note_slower_ports(own);
  if (!far.empty()) result.peer = planned.server;

  if (args.allow_changes && any_of(planned.rows, &planned_row::changes))
    hosts.lock_for_changes(logs_in);
  if (args.link.host && any_of(planned.rows, &planned_row::is_benchmark)) {
    const host serving =
        logs_in ? start_or_find_server(planned, args, hosts) : find_server(args.link);
    if (!result.peer) result.peer = serving;
  }
  if (args.gpu_flags.empty() &&
      std::ranges::count(planned.rows, row_memory::gpu, &planned_row::memory) != 0)
    find_gpu_vendor(args);
  return planned;
}

}  // namespace verbench::tools::suite
