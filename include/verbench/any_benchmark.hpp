#pragma once
// A benchmark whose variant is chosen at run time. The ib_* programs are built on this.

#include <string>
#include <utility>

#include <verbench/kernel/dispatch.hpp>
#include <verbench/session/any_peer.hpp>
#include <verbench/variant/rule.hpp>

#ifndef VERBENCH_SEPARATE_PROTOCOL
#include <verbench/session/any_peer_definitions.hpp>
#endif

namespace verbench {

/// The loops of one `variant<>`, as a value.
template <class Variant, knobs Fixed = knobs{}>
  requires(is_legal(Variant::id))
constexpr compiled_variant compiled_variant_of() {
  return detail::compile<Variant::id, Fixed>();
}

/// Each call is a whole run. It fills `run` as it goes, so after a throw `run` holds the rows that
/// were finished.
class any_benchmark {
 public:
  /// `variants` holds `wanted`, and whatever else a server's client may ask for. It must outlive
  /// this object. Each element comes from `compiled_variant_of`.
  any_benchmark(variant_list variants, variant_id wanted, options opts, peer_options peer = {})
      : variants_(variants),
        variant_(detail::find_variant(variants, wanted)),
        opts_(std::move(opts)),
        peer_(std::move(peer)) {}

  /// Runs as the client of verbench or stock perftest on `host`.
  void connect(const std::string& host, result& run) const {
    detail::entry::connect_any(args(), peer_, host, run);
  }

  /// Waits for one client, verbench or stock perftest, and runs the test with it.
  void listen(result& run) const { detail::entry::listen_any(args(), peer_, run); }

  /// Runs both ends in this process. `run` is the client's result.
  void loopback(result& run) const {
    (variant_.id.is_raw() ? detail::entry::raw_loopback : detail::entry::loopback)(args(), run);
  }

  /// Runs one end with no control connection: raw Ethernet, or a receiver in a multicast group.
  void standalone(role side, result& run) const { detail::entry::standalone(args(), side, run); }

  /// Runs one end with a verbench peer, over an exchange that is already connected.
  template <control_exchange Exchange>
  void run_over(Exchange& link, role side, result& run) const {
    if (side == role::server) return detail::entry::server(args(), detail::channel_over(link), run);
    detail::entry::client(args(), [&](const options&) { return detail::channel_over(link); }, run);
  }

 private:
  [[nodiscard]] detail::session_args args() const {
    return {variant_, opts_, detail::entry::any_setup, variants_};
  }

  variant_list variants_;
  compiled_variant variant_;
  options opts_;
  peer_options peer_;
};

}  // namespace verbench
