#include "bench/run_benchmark.hpp"

#include <verbench/exchange/dual_listener.hpp>
#include <verbench/session/client_server.hpp>
#include <verbench/session/perftest/session.hpp>
#include <verbench/session/raw/session.hpp>
#include <verbench/session/standalone.hpp>

#include "bench/no_effect.hpp"

namespace verbench::tools {
namespace {

detail::perftest::peer_config stock_terms(const benchmark_arguments& asked,
                                          std::optional<detail::perftest_version> version,
                                          std::uint16_t port) {
  return {version, asked.output.look.unit == report::bandwidth_unit::gigabits, port};
}

std::unique_ptr<detail::channel> dial_host(const benchmark_arguments& asked) {
  return asked.control_by_rdma_cm ? detail::connect_to<exchange::rdma_cm>(*asked.host, asked.opts)
                                  : detail::connect_to<exchange::tcp>(*asked.host, asked.opts);
}

detail::pending_client await_visitor(const benchmark_arguments& asked,
                                     detail::accepted_peers whom) {
  auto listener = detail::listener_for<detail::dual_listener>(asked.opts);
  if (asked.control_by_rdma_cm) listener.favour_rdma_cm();
  return detail::await_client(std::move(listener), asked.opts, whom);
}

/// Fails before any peer is involved if this host cannot take part.
detail::run_context station_for(const benchmark_arguments& asked, variant_list variants,
                                result& run) {
  return {asked.host ? role::client : role::server, detail::find_variant(variants, asked.variant),
          asked.opts, run};
}

detail::session_fn script_for(variant_id variant) {
  return variant.connection == connection_kind::raw ? detail::run_raw : detail::run_native;
}

/// Dials and greets, for an errand that stock perftest does not know.
std::unique_ptr<detail::channel> call_on(const benchmark_arguments& asked,
                                         detail::message::request_kind purpose,
                                         const std::string& remedy) {
  auto link = dial_host(asked);
  if (detail::swap_hellos(*link, asked.opts)) throw_usage("the server is stock perftest", remedy);
  link->send(detail::frame_of(detail::message::request{asked.variant, asked.opts, purpose}),
             detail::after(detail::stall_limit_for(asked.opts, 0)));
  return link;
}

void be_client(const benchmark_arguments& asked, detail::run_context& here) {
  const options& wanted = asked.opts;
  auto link = dial_host(asked);
  const auto stock = asked.skips_versions ? std::nullopt : detail::swap_hellos(*link, wanted);
  if (stock && (asked.variant.alone || asked.control_by_tcp)) {
    throw_usage("the server is stock perftest",
                asked.variant.alone ? "start verbench serve there" : "leave --control_by_tcp out");
  }
  if (!stock && !asked.skips_versions)
    return detail::act_as_client(here, std::move(link), script_for(asked.variant));
  drop_for_stock_peer(asked, here.opts);
  detail::perftest::run_session(here, std::move(link),
                                stock_terms(asked, stock, detail::control_port_of(wanted)));
}

void be_server(const benchmark_arguments& asked, variant_list variants, detail::run_context& here) {
  detail::pending_client client =
      await_visitor(asked, asked.skips_versions ? detail::accepted_peers::unannounced
                                                : detail::accepted_peers::perftest_too);
  if (!client.hello.stock && !asked.skips_versions) {
    drop_for_client(asked, here.opts, client.request.variant, client.request.wanted);
    return detail::act_as_server(here, std::move(client), variants);
  }
  if (asked.control_by_rdma_cm != (client.link->name() == exchange::rdma_cm::name))
    throw_usage("only one side has -R or -z, and the client is stock perftest",
                "give both the same flags");
  drop_for_stock_peer(asked, here.opts);
  detail::perftest::run_session(here, std::move(client.link),
                                stock_terms(asked, client.hello.stock, client.port));
}

}  // namespace

void play_role(const benchmark_arguments& asked, variant_list variants, result& run) {
  const options& wanted = asked.opts;
  const compiled_variant variant = detail::find_variant(variants, asked.variant);
  if (asked.standalone_role)
    return detail::run_standalone(*asked.standalone_role, variant, wanted, run);
  if (variant.id.alone && asked.loopback) return detail::run_raw_loopback(variant, wanted, run);
  if (asked.loopback) return detail::run_loopback(variant, wanted, run);
  detail::run_context here = station_for(asked, variants, run);
  if (asked.host) return be_client(asked, here);
  be_server(asked, variants, here);
}

open_line meet_peer(const benchmark_arguments& asked, variant_list variants) {
  result unused;
  const detail::run_context able_to_run = station_for(asked, variants, unused);
  if (!asked.host) {
    detail::pending_client client = await_visitor(asked, detail::accepted_peers::verbench);
    return {std::move(client.link), std::move(client.parser)};
  }
  return {call_on(asked, detail::message::request_kind::series_of_runs,
                  "run the same program on both sides")};
}

host ask_who_serves(const benchmark_arguments& asked) {
  const std::string remedy = "start verbench serve there";
  detail::control_connection server(
      call_on(asked, detail::message::request_kind::server_info, remedy), {}, role::client,
      asked.opts.stop);
  return server.expect<detail::message::server_info>("the introduction of verbench serve").identity;
}

void serve_one_run(detail::pending_client client, const options& own, variant_list variants,
                   result& run) {
  variant_id& wanted = client.request.variant;
  wanted.alone = wanted.connection == connection_kind::raw;
  const detail::session_fn steps = script_for(wanted);
  std::optional<detail::run_context> here;
  try {
    here.emplace(role::server, variants.front(), own, run);
  } catch (const error& problem) {
    tell_and_part(std::move(client), problem);
    throw;
  }
  detail::act_as_server(*here, std::move(client), variants, steps);
}

void tell_and_part(detail::pending_client client, const error& problem) {
  detail::control_connection(std::move(client.link), std::move(client.parser), role::server, {})
      .close({}, &problem);
}

void play_role_over(std::unique_ptr<detail::channel> link, const benchmark_arguments& asked,
                    variant_list variants, result& run) {
  detail::run_context here = station_for(asked, variants, run);
  if (asked.host) return detail::run_as_client_after_hello(here, std::move(link));
  detail::act_as_server(here, detail::read_request(std::move(link), asked.opts), variants);
}

}  // namespace verbench::tools
