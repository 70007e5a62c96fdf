#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <verbench/config/options.hpp>
#include <verbench/gpu/driver.hpp>
#include <verbench/setup/path_selection.hpp>
#include <verbench/setup/transport/transport_setup.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// The protocol on the control connection.
enum class wire_protocol : std::uint8_t { native, perftest, none };

/// What one side knows about a run before it allocates anything.
struct run_plan {
  struct second_port {
    port device;
    path route;
  };

  variant_id variant;
  knobs fixed;
  transport_setup setup{};
  role side = role::client;
  options opts;
  port device;
  path route;
  std::optional<second_port> second{};  ///< The other port of a dual-port run.
  wire_protocol protocol = wire_protocol::native;
  bool is_probe = false;                ///< Only tests whether the path works.
  std::shared_ptr<gpu::context> gpu{};  ///< Set if the messages are in its memory.
  /// The QPs carry this one-sided verb too, in the same direction as the variant's.
  std::optional<verb_kind> second_verb{};

  [[nodiscard]] const path_side& local() const { return route.of(side); }
  [[nodiscard]] const path_side& peer() const { return route.of(other(side)); }
  [[nodiscard]] bool latency() const { return variant.test == test_kind::latency; }
  [[nodiscard]] test_mode mode() const { return mode_of(variant, opts); }
  [[nodiscard]] bool in_burst_test() const { return mode() == test_mode::bursts; }
  /// Whether a QP has one message in flight, as opposed to a full send queue.
  [[nodiscard]] bool one_at_a_time() const { return latency() && !in_burst_test(); }
  [[nodiscard]] transport_traits transport() const { return variant.transport(); }
  [[nodiscard]] bool sends() const { return detail::sends(variant, side, opts); }
  [[nodiscard]] bool is_target() const { return detail::sends(variant, other(side), opts); }
  [[nodiscard]] bool receives() const { return variant.any_verb(consumes_recv) && is_target(); }
  [[nodiscard]] bool reads_timestamps() const { return opts.nic_timestamps && sends(); }
  [[nodiscard]] bool forwards() const { return opts.frames.forwards; }
  [[nodiscard]] bool by_rdma_cm() const {
    return connects_by_rdma_cm(variant, local().port.identity);
  }

  /// Whether any verb on these QPs has a property, such as `is_atomic`.
  [[nodiscard]] bool any_verb(const auto& has_property) const {
    return variant.any_verb(has_property) || (second_verb && has_property(*second_verb));
  }

  /// The bits that `bits_of` gives for all the verbs on these QPs.
  template <class Bits>
  [[nodiscard]] Bits bits_of_verbs(Bits (*bits_of)(verb_kind)) const {
    Bits bits = 0;
    static_cast<void>(any_verb([&](verb_kind verb) {
      bits |= bits_of(verb);
      return false;
    }));
    return bits;
  }

  [[nodiscard]] bool on_efa() const { return local().port.identity.efa; }

  [[nodiscard]] std::uint32_t log_active_streams() const {
    return or_default(opts.log_active_dci_streams, opts.log_dci_streams.value_or(0));
  }

  /// Whether the messages of one QP may overtake each other, though none is lost.
  [[nodiscard]] bool unordered() const {
    return transport().unordered || log_active_streams() != 0;
  }

  /// A write ping-pong gets no completion for an arrival, so it polls the message's last byte.
  [[nodiscard]] bool polls_last_byte() const {
    return latency() && variant.verb == verb_kind::write;
  }

  [[nodiscard]] bool paced_by(rate_limiter limiter) const {
    return opts.rate_limit && opts.rate_limit->by == limiter;
  }

  /// --dscp, -T and --tclass set the same byte. Of the last two, which can be given together, each
  /// way of connecting prefers its own.
  [[nodiscard]] std::optional<std::uint8_t> traffic_class() const {
    if (opts.dscp) return static_cast<std::uint8_t>(traffic_class_of_dscp(*opts.dscp));
    const bool prefers_tos = by_rdma_cm() || variant.is_raw();
    const bool takes_tos = opts.type_of_service && (prefers_tos || !opts.traffic_class);
    return narrow<std::uint8_t>(takes_tos ? opts.type_of_service : opts.traffic_class);
  }
};

}  // namespace verbench::detail
