#pragma once
// The template arguments of a benchmark, and `variant_id`, which holds the same choice as a value.

#include <concepts>
#include <cstdint>

#include <verbench/variant/transport.hpp>

namespace verbench {

namespace detail {
template <auto Kind>
struct tag {
  static constexpr auto kind = Kind;
};
}  // namespace detail

namespace test {
struct latency : detail::tag<test_kind::latency> {};
struct bandwidth : detail::tag<test_kind::bandwidth> {};
}  // namespace test

namespace verb {
struct send : detail::tag<verb_kind::send> {};
struct send_imm : detail::tag<verb_kind::send_imm> {};
struct write : detail::tag<verb_kind::write> {};
struct write_imm : detail::tag<verb_kind::write_imm> {};
struct read : detail::tag<verb_kind::read> {};
struct fetch_add : detail::tag<verb_kind::fetch_add> {};
struct compare_swap : detail::tag<verb_kind::compare_swap> {};

/// Requests of these verbs on the same QPs. `options::mix` gives their sizes and shares.
template <class... Verbs>
struct mix : detail::tag<verb_kind::mix> {
  static_assert(sizeof...(Verbs) != 0 && ((bit_of(Verbs::kind) != 0) && ...),
                "a mix lists one or more verbs, none of which is a mix");
  static constexpr std::uint8_t verbs = (bit_of(Verbs::kind) | ...);
};
}  // namespace verb

namespace detail {
template <class Verb>
inline constexpr std::uint8_t verbs_mixed_in = 0;
template <class... Verbs>
inline constexpr std::uint8_t verbs_mixed_in<verb::mix<Verbs...>> = verb::mix<Verbs...>::verbs;
}  // namespace detail

namespace connection {
struct rc : detail::tag<connection_kind::rc> {};
struct uc : detail::tag<connection_kind::uc> {};
struct ud : detail::tag<connection_kind::ud> {};
struct xrc : detail::tag<connection_kind::xrc> {};
struct raw : detail::tag<connection_kind::raw> {};
struct dc : detail::tag<connection_kind::dc> {};
struct srd : detail::tag<connection_kind::srd> {};
}  // namespace connection

namespace exchange {
/// No control connection. `benchmark<>` uses this for raw Ethernet, whose addresses are options.
struct none {};
}  // namespace exchange

template <class T>
concept test_tag = std::same_as<decltype(T::kind), const test_kind>;
template <class T>
concept verb_tag = std::same_as<decltype(T::kind), const verb_kind>;
template <class T>
concept connection_tag = std::same_as<decltype(T::kind), const connection_kind>;

/// One combination of test, verb, connection type and exchange.
struct variant_id {
  test_kind test{};
  verb_kind verb{};
  connection_kind connection{};
  bool rdma_cm{};        ///< The exchange asks for queue pairs connected through rdma_cm.
  bool alone{};          ///< The exchange is `none`, as it is for raw Ethernet.
  std::uint8_t mixed{};  ///< In a mix, `bit_of` each of its verbs.

  [[nodiscard]] constexpr bool is_mix() const { return verb == verb_kind::mix; }

  /// Whether the verb, or any verb of a mix, has a property such as `is_atomic`.
  [[nodiscard]] constexpr bool any_verb(const auto& has_property) const {
    if (!is_mix()) return has_property(verb);
    for (std::uint8_t i = 0; static_cast<verb_kind>(i) != verb_kind::mix; ++i) {
      const auto each = static_cast<verb_kind>(i);
      if ((mixed & bit_of(each)) != 0 && has_property(each)) return true;
    }
    return false;
  }

  [[nodiscard]] constexpr bool every_verb(const auto& has_property) const {
    return !any_verb([&](verb_kind each) { return !has_property(each); });
  }

  [[nodiscard]] constexpr transport_traits transport() const { return traits_of(connection); }
  [[nodiscard]] constexpr bool is_raw() const { return transport().ethernet_frames; }

  friend constexpr bool operator==(const variant_id&, const variant_id&) = default;
};

/// Whether the server answers every message with one of its own.
constexpr bool is_ping_pong(variant_id variant) {
  return variant.test == test_kind::latency && !is_read_or_atomic(variant.verb);
}

}  // namespace verbench
