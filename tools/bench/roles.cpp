#include "bench/roles.hpp"

#include <verbench/exchange/switchboard.hpp>
#include <verbench/protocol/alone.hpp>
#include <verbench/protocol/roles.hpp>
#include <verbench/protocol/stock/session.hpp>

namespace verbench::tools {
namespace {

detail::stock::terms stock_terms(const request& asked, std::optional<detail::stock_version> version,
                                 std::uint16_t port) {
  return {version, asked.shown.look.unit == report::bandwidth_unit::gigabits, port};
}

void be_client(const request& asked, const std::string& host, detail::station& here) {
  const options& wanted = asked.wanted;
  auto link = asked.control_by_rdma_cm ? detail::dial<exchange::rdma_cm>(host, wanted)
                                       : detail::dial<exchange::tcp>(host, wanted);
  const auto stock = asked.skips_versions ? std::nullopt : detail::greet(*link, wanted);
  if (!stock && !asked.skips_versions) return detail::act_as_client(here, std::move(link));
  detail::stock::hold_session(here, std::move(link),
                              stock_terms(asked, stock, detail::control_port_of(wanted)));
}

void be_server(const request& asked, detail::repertoire variants, detail::station& here) {
  auto listener = detail::listener_for<detail::switchboard>(asked.wanted);
  if (asked.control_by_rdma_cm) listener.favour_rdma_cm();
  detail::visitor client = detail::await_client(
      std::move(listener), asked.wanted,
      asked.skips_versions ? detail::welcome::unannounced : detail::welcome::stock_too);
  if (!client.hello.stock && !asked.skips_versions)
    return detail::act_as_server(here, std::move(client), variants);
  if (asked.control_by_rdma_cm != (client.link->name() == exchange::rdma_cm::name))
    detail::refuse("only one side has -R or -z, and the client is stock perftest",
                   "give both the same flags");
  detail::stock::hold_session(here, std::move(client.link),
                              stock_terms(asked, client.hello.stock, client.port));
}

}  // namespace

void play_role(const request& asked, detail::repertoire variants, result& run) {
  const options& wanted = asked.wanted;
  const detail::compiled_variant variant = detail::find_variant(variants, asked.variant);
  if (asked.lone_role) return detail::run_alone(*asked.lone_role, variant, wanted, run);
  if (variant.id.alone) return detail::run_raw_loopback(variant, wanted, run);
  if (asked.loopback) return detail::run_loopback(variant, wanted, run);
  detail::station here(asked.host ? role::client : role::server, variant, wanted, run);
  if (asked.host) return be_client(asked, *asked.host, here);
  be_server(asked, variants, here);
}

}  // namespace verbench::tools
