#pragma once
// Defines the functions of any_peer.hpp.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <verbench/exchange/dual_listener.hpp>
#include <verbench/session/any_peer.hpp>
#include <verbench/session/entry_definitions.hpp>
#include <verbench/session/perftest/session.hpp>
#include <verbench/session/raw/session.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see entry.hpp
namespace verbench::detail::entry {

VERBENCH_DETAIL_ENTRY void check_host(const session_args& args) {
  result unused;
  run_context checked(role::client, args, unused);
  no_peer_monitor alone(args.opts.stop);
  checked.prepare_memory(alone);
}

VERBENCH_DETAIL_ENTRY std::unique_ptr<channel> open_control(const std::string& host,
                                                            const options& opts, bool by_rdma_cm) {
  return by_rdma_cm ? connect_to<exchange::rdma_cm>(host, opts)
                    : connect_to<exchange::tcp>(host, opts);
}

VERBENCH_DETAIL_ENTRY any_listener open_listener(const options& opts, bool prefer_rdma_cm) {
  auto listener = listener_for<dual_listener>(opts);
  if (prefer_rdma_cm) listener.favour_rdma_cm();
  return any_listener_of(std::move(listener));
}

VERBENCH_DETAIL_ENTRY void connect_any(const session_args& args, const peer_options& peer,
                                       const std::string& host, result& run) {
  run_context context(role::client, args, run);
  const bool is_raw = args.variant.id.is_raw();
  std::unique_ptr<channel> link = connect_client(context, [&](const options& opts) {
    return open_control(host, opts, peer.control_by_rdma_cm);
  });
  const auto version = peer.skips_versions ? std::nullopt : swap_hellos(*link, args.opts);
  if (!version && !peer.skips_versions)
    return act_as_client(context, std::move(link), is_raw ? run_raw : run_native);

  if (is_raw) throw_usage("the server is stock perftest", "start verbench serve there");
  if (peer.on_perftest) peer.on_perftest(context.opts);
  perftest::run_session(context, std::move(link),
                        {version, peer.reports_gigabits, control_port_of(args.opts)});
}

VERBENCH_DETAIL_ENTRY void listen_any(const session_args& args, const peer_options& peer,
                                      result& run) {
  run_context context(role::server, args, run);
  any_listener listener = open_listener(args.opts, peer.control_by_rdma_cm);
  pending_client client = accept_client(
      context, listener,
      peer.skips_versions ? accepted_peers::unannounced : accepted_peers::perftest_too);
  if (client.request.purpose == message::request_kind::rails && peer.serve_rails)
    return peer.serve_rails(std::move(client), listener);
  listener = {};
  if (!client.hello.stock && !peer.skips_versions) {
    if (peer.on_request)
      peer.on_request(context.opts, client.request.variant, client.request.wanted);
    return act_as_server(context, std::move(client), args.variants());
  }

  if (peer.control_by_rdma_cm != (client.link->name() == exchange::rdma_cm::name)) {
    throw_usage("only one side has -R or -z, and the client is stock perftest",
                "give both the same flags");
  }
  if (peer.on_perftest) peer.on_perftest(context.opts);
  perftest::run_session(context, std::move(client.link),
                        {client.hello.stock, peer.reports_gigabits, client.port});
}

VERBENCH_DETAIL_ENTRY void raw_loopback(const session_args& args, result& run) {
  run_raw_loopback(args, run);
}

VERBENCH_DETAIL_ENTRY void serve(const session_args& args, pending_client&& client, result& run) {
  variant_id& wanted = client.request.variant;
  wanted.alone = wanted.is_raw();
  const session_fn steps = wanted.is_raw() ? run_raw : run_native;
  std::optional<run_context> context;
  try {
    context.emplace(role::server, args, run);
  } catch (const error& problem) {
    refuse_request(std::move(client), problem);
    throw;
  }
  act_as_server(*context, std::move(client), args.variants(), steps);
}

VERBENCH_DETAIL_ENTRY std::optional<std::string> probe(const run_plan& plan,
                                                       control_connection& peer) {
  return probe_path(plan, peer);
}

}  // namespace verbench::detail::entry
// NOLINTEND(misc-definitions-in-headers)
