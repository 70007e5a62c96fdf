#pragma once
// The template arguments of a benchmark, and `variant_id`, which holds the same choice as a value.

#include <concepts>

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
}  // namespace verb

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
  bool rdma_cm{};  ///< The exchange asks for queue pairs connected through rdma_cm.
  bool alone{};    ///< The exchange is `none`, as it is for raw Ethernet.

  [[nodiscard]] constexpr transport_traits transport() const { return traits_of(connection); }
  [[nodiscard]] constexpr bool is_raw() const { return transport().ethernet_frames; }

  friend constexpr bool operator==(const variant_id&, const variant_id&) = default;
};

/// Whether the server answers every message with one of its own.
constexpr bool is_ping_pong(variant_id variant) {
  return variant.test == test_kind::latency && !is_read_or_atomic(variant.verb);
}

}  // namespace verbench
