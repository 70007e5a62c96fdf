#pragma once
// What the two sides agree on before they connect any QP.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <verbench/session/perftest/connection.hpp>
#include <verbench/session/perftest/messages.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/out_of_order.hpp>
#include <verbench/setup/run_plan.hpp>

namespace verbench::detail::perftest {

/// What this side must know about the perftest peer.
struct peer_config {
  std::optional<perftest_version> version;  ///< Empty with --dont_xchg_versions.
  bool gigabits = false;                    ///< The unit of the results that are swapped.
  std::uint16_t control_port = 0;  ///< With -R, the measured queue pairs connect there too.
};

/// The larger page and cache line win.
inline void agree_on_cycle(connection& peer, path& route) {
  const auto agree = [&](std::uint32_t& value, std::uint32_t most) {
    wire::bytes mine;
    put_big_endian(mine, 4, value);
    value = std::max(value, big_endian<std::uint32_t>(
                                peer.swap_with_peer(mine, "its page and cache line sizes")));
    if (!std::has_single_bit(value) || value > most) throw_unexpected("a page or cache line size");
  };
  agree(route.page_bytes, 1 << 20);
  agree(route.cache_line_bytes, 1024);
}

inline void agree_on_mtu(connection& peer, run_plan& plan) {
  port_offer& theirs = plan.route.of(other(plan.side)).port;
  const std::array mine{static_cast<std::byte>('0' + mtu_of(plan.local().port.mtu)), std::byte{0}};
  const int code = static_cast<int>(peer.swap_with_peer(mine, "its MTU").front()) - '0';
  if (code >= IBV_MTU_256 && code <= IBV_MTU_4096)
    theirs.mtu = bytes_of(static_cast<ibv_mtu>(code));
}

/// Whether the peer places data out of order if its NIC can, without asking or telling us. The one
/// release that negotiates with us does not, because our record claims no such NIC.
inline bool may_place_out_of_order(const peer_config& config, const run_plan& plan) {
  return config.version >= version_with_out_of_order && config.version != version_that_negotiates &&
         plan.transport().like_rc() && !plan.by_rdma_cm() && !plan.opts.use_old_post_send &&
         !plan.opts.in_order_placement;
}

/// Both ends must agree, so this side does what the peer would do with this side's NIC and flags.
inline void assume_placement(const peer_config& config, run_plan& plan) {
  plan.route.client.port.out_of_order = plan.route.server.port.out_of_order =
      may_place_out_of_order(config, plan) &&
      can_place_out_of_order(plan.device, plan.variant, plan.opts);
}

inline negotiation describe_test(const endpoint& self, const peer_config& config,
                                 bool over_rdma_cm) {
  const variant_id variant = self.plan.variant;
  const settings& settings = self.settings;
  // perftest's codes, indexed by `connection_kind` and `verb_kind`.
  constexpr std::array<std::uint64_t, 7> transports{0, 1, 2, 4, 3, 5, 6};
  constexpr std::array<std::uint64_t, 7> verbs{0, 2, 4, 5, 5, 1, 3};
  // perftest lowers the end of -a to SRD's limit, which is no power of two.
  const bool sweeps_srd = variant.connection == connection_kind::srd && settings.sizes.size() > 1;
  const std::uint32_t size =
      sweeps_srd ? std::min(self.plan.local().port.max_message, 1U << 23) : settings.sizes.back();
  const auto bit = [](bool set) { return set ? std::uint64_t{1} : 0; };
  return {{{"-a or --run_infinitely", 4, settings.endless ? 2 : bit(settings.sizes.size() > 1)},
           {"-c", 4, transports.at(static_cast<std::size_t>(variant.connection))},
           {"its verb", 4, verbs.at(static_cast<std::size_t>(variant.verb))},
           {"latency or bandwidth", 4, bit(!self.plan.latency())},
           {"-A", 4, bit(variant.verb == verb_kind::fetch_add)},
           {"-D", 4, bit(settings.duration_s != 0)},
           {"--report_gbits", 4, bit(!config.gigabits)},
           {"", 4, 0},
           {"-s", 8, size},
           {"-n", 8, settings.iterations},
           {"--aes_xts", 4, 0},
           {"-q", 4, self.owned_qps.size()},
           {"-D", 4, settings.duration_s != 0 ? settings.duration_s : 5},
           {"-R or -z", 4, bit(over_rdma_cm)},
           {"", 4, 0},
           {"--no_enhanced_reorder", 4, bit(self.plan.opts.in_order_placement)},
           {"--sig_offload", 4, 0},
           {"", 4, 0}}};
}

/// A server answers with the length that it received. A client has to assume the longer one.
inline void negotiate(connection& peer, const endpoint& self, const negotiation& test) {
  const ibv_device_attr& limits = self.plan.device.limits;
  const bool client = self.plan.side == role::client;
  if (client) peer.write(test.encode(limits, negotiation::longer_bytes));
  const wire::bytes theirs = peer.read(negotiation::shorter_bytes, "its test's parameters");
  const std::size_t tail = negotiation::longer_bytes - negotiation::shorter_bytes;
  const std::size_t extra = peer.read(std::min(peer.unread(), tail), "").size();
  if (!client) peer.write(test.encode(limits, theirs.size() + extra));
  test.compare(theirs);
}

}  // namespace verbench::detail::perftest
