#pragma once
// Declares the runs whose peer may be verbench or stock perftest. See entry.hpp.

#include <functional>
#include <optional>
#include <string>

#include <verbench/session/entry.hpp>

namespace verbench {
namespace detail {

class control_connection;
class pending_client;
struct run_plan;

}  // namespace detail

/// How to reach a peer, and how it was started if it is stock perftest, which does not tell.
struct peer_options {
  bool control_by_rdma_cm = false;  ///< The control connection uses rdma_cm (-R or -z), not TCP.
  bool reports_gigabits = false;    ///< perftest has --report_gbits.
  bool skips_versions = false;      ///< The peer is perftest with --dont_xchg_versions.

  /// Called when the peer turns out to be perftest. It may change this side's options, or throw.
  std::function<void(options& own)> on_perftest{};
  /// Called when a verbench client has asked for a test. It may change the server's options.
  std::function<void(options& own, variant_id, const options& client)> on_request{};
  /// For verbench's own programs: serves a client that runs on several NICs, instead of one run.
  std::function<void(detail::pending_client&&, const detail::any_listener&)> serve_rails{};
};

namespace detail::entry {

VERBENCH_DETAIL_ENTRY void connect_any(const session_args& args, const peer_options& peer,
                                       const std::string& host, result& run);
VERBENCH_DETAIL_ENTRY void listen_any(const session_args& args, const peer_options& peer,
                                      result& run);
VERBENCH_DETAIL_ENTRY void raw_loopback(const session_args& args, result& run);

// These are the steps of a server or client that makes many runs.

/// Throws unless the options are valid and this host has a port for them.
VERBENCH_DETAIL_ENTRY void check_host(const session_args& args);
VERBENCH_DETAIL_ENTRY std::unique_ptr<channel> open_control(const std::string& host,
                                                            const options& opts, bool by_rdma_cm);
/// Listens on TCP and through rdma_cm.
VERBENCH_DETAIL_ENTRY any_listener open_listener(const options& opts, bool prefer_rdma_cm);
/// Runs what `client` has asked for, raw Ethernet included. The client is told of any failure.
VERBENCH_DETAIL_ENTRY void serve(const session_args& args, pending_client&& client, result& run);
/// Both sides call this. Returns why one read over the plan's path failed, if it did.
VERBENCH_DETAIL_ENTRY std::optional<std::string> probe(const run_plan& plan,
                                                       control_connection& peer);

}  // namespace detail::entry
}  // namespace verbench
