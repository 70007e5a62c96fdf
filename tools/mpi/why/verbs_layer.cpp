#include "mpi/why/verbs_layer.hpp"

#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/exchange/tcp.hpp>

#include "bench/catalogue.hpp"
#include "bench/port_flags.hpp"
#include "bench/roles.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::mpi::why {
namespace {

result run_one(std::string_view test, options wanted, role side,
               std::unique_ptr<detail::channel> link) {
  const std::vector<compiled_variant> variants = program_named(test)->variants();
  result run;
  if (side == role::server) {
    serve_one_run(detail::read_request(std::move(link), wanted), wanted, variants, run);
    return run;
  }
  benchmark_arguments asked;
  asked.variant = variants.front().id;
  asked.opts = std::move(wanted);
  asked.host = "rank 1";
  play_role_over(std::move(link), asked, variants, run);
  return run;
}

}  // namespace

inquiry read_inquiry(std::span<char*> arguments) {
  inquiry made;
  options& to = made.wanted;
  bool wants_help = false;
  const std::vector<flag> own_flags{
      {0, "peer", "HOST", "Rank 1's host: measure verbs over TCP, before MPI starts",
       [&](const flag_value& given) { made.peer = given.text(); }},
      {'p', "port", "N", "The port for that (18515)",
       [&](const flag_value& given) { to.control_port = given.number(); }},
      {'n', "iters", "N", "Turns of each ping-pong (1000)",
       [&](const flag_value& given) { to.iterations = given.number(); }},
      {'s', "size", "BYTES", "Size of each stream's 256 messages (1M)",
       [&](const flag_value& given) { to.size = given.bytes(); }},
      {0, "ratio", "N", "How many times slower than verbs MPI may be (2)",
       [&](const flag_value& given) { made.allowed_ratio = given.real(); }},
      {0, "timeout", "SECONDS", "Limit on time without progress (10)",
       [&](const flag_value& given) { to.timeout_s = given.number(); }},
      {'h', "help", "", "Show this", [&](const flag_value& /*given*/) { wants_help = true; }},
  };
  const std::vector<flag> table = with_port_flags(to, own_flags);
  if (const auto others = parse(arguments, table); !others.empty())
    throw_usage(fmt::format("why has no use for '{}'", others.front()),
                "name rank 1's host with --peer");
  if (wants_help) {
    made.help =
        "Usage: mpirun -np 2 verbench-mpi why [FLAGS]\n\n"
        "Measures verbs and MPI between the same two ranks, reads the NIC's counters around each,\n"
        "and says which layer is at fault.\n\nFlags:\n" +
        describe(table);
    return made;
  }
  check_range("-n", to.iterations, 1, 10'000'000);
  check_range("-s", to.size, 4096, 64 << 20);
  if (to.control_port) check_range("-p", to.control_port, 1, 65535);
  check_ranges({}, to);
  reject_if_missing(to.control_port && !made.peer, "-p", "--peer");
  if (made.allowed_ratio < 1) throw_usage("--ratio is below 1", "use one such as 1.5");
  return made;
}

verbs_outcome measure_verbs(const inquiry& asked, role side, const link_source& next_link) {
  options ping_pong = asked.wanted;
  ping_pong.size = ping_bytes;
  ping_pong.iterations = asked.turns();
  options stream = asked.wanted;
  stream.size = asked.stream_bytes();
  stream.iterations = stream_messages;
  stream.tx_depth = window;

  verbs_outcome found;
  for (const bool streams : {false, true}) {
    std::unique_ptr<detail::channel> link = next_link();
    try {
      const result run = run_one(streams ? "ib_write_bw" : "ib_send_lat",
                                 streams ? stream : ping_pong, side, std::move(link));
      const row& done = run.rows.at(0);
      if (done.latency) found.figures.latency_us = done.latency->median_us;
      if (done.bandwidth) found.figures.gbps = done.bandwidth->bytes_per_s * 8 / 1e9;
      found.figures.ports = {
          {detail::label(run.local.device, run.local.device_port), run.local.counters}};
      found.one_host = run.local.name == run.peer.name;
    } catch (const error& problem) {
      if (problem.kind() == failure::bad_usage) throw;
      found.fault = problem.what();
      break;
    }
  }
  return found;
}

link_source tcp_links(const inquiry& asked, role side) {
  const std::uint16_t port = detail::control_port_of(asked.wanted);
  if (side == role::client) {
    return [host = asked.peer.value_or(""), port] {
      try {
        return detail::channel_over(exchange::tcp::connect(host, port));
      } catch (const error& problem) {
        throw error(problem.kind(), problem.cause(),
                    "--peer is the host of rank 1; check that, -p and the firewall");
      }
    };
  }
  return [door = std::make_shared<exchange::tcp::listener>(port), port] {
    constexpr std::chrono::seconds limit{30};
    auto link = detail::channel_if(door->accept(detail::after(limit)));
    if (link) return link;
    throw_failure(fmt::format("rank 0 did not come to port {} in {} s", port, limit.count()),
                  "check --peer and the firewall");
  };
}

}  // namespace verbench::tools::mpi::why
