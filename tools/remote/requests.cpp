#include "remote/requests.hpp"

#include <string>
#include <utility>

#include <verbench/config/options.hpp>
#include <verbench/session/any_peer.hpp>

namespace verbench::tools {
namespace {

using detail::message::request_kind;
namespace entry_point = detail::entry;

detail::session_args args_for(variant_id wanted, const options& opts, variant_list variants) {
  return {detail::find_variant(variants, wanted), opts, entry_point::any_setup, variants};
}

}  // namespace

std::unique_ptr<detail::channel> send_request(const benchmark_arguments& args, request_kind kind,
                                              const std::string& remedy_if_perftest) {
  auto link = entry_point::open_control(args.host.value(), args.opts, args.control_by_rdma_cm);
  if (detail::swap_hellos(*link, args.opts))
    throw_usage("the server is stock perftest", remedy_if_perftest);
  link->send(detail::frame_of(detail::message::request{args.variant, args.opts, kind}),
             detail::after(detail::stall_limit_for(args.opts, 0)));
  return link;
}

control_link open_series(const benchmark_arguments& args, variant_list variants) {
  entry_point::check_host(args_for(args.variant, args.opts, variants));
  if (args.host)
    return {send_request(args, request_kind::series_of_runs, "run the same program on both sides")};
  detail::pending_client client =
      detail::await_client(entry_point::open_listener(args.opts, args.control_by_rdma_cm),
                           args.opts, detail::accepted_peers::verbench);
  return {std::move(client.link), std::move(client.parser)};
}

host query_server(const benchmark_arguments& args) {
  detail::control_connection server(
      send_request(args, request_kind::server_info, "start verbench serve there"), {}, role::client,
      args.opts.stop);
  return server.expect<detail::message::server_info>("the introduction of verbench serve").identity;
}

void request_run(std::unique_ptr<detail::channel> link, const options& opts, variant_id wanted,
                 variant_list variants, result& run) {
  entry_point::client(
      args_for(wanted, opts, variants), [&](const options&) { return std::move(link); }, run);
}

void serve_run(detail::pending_client client, const options& opts, variant_list variants,
               result& run) {
  entry_point::serve(args_for(variants.front().id, opts, variants), std::move(client), run);
}

}  // namespace verbench::tools
