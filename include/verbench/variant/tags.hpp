#pragma once
// The axes of the matrix, each as types for templates and as values for run time.

#include <concepts>
#include <cstdint>
#include <string_view>

namespace verbench {

// These values travel in the control protocol: append, never renumber.
enum class test_kind : std::uint8_t { latency, bandwidth };
enum class verb_kind : std::uint8_t {
  send,
  write,
  read,
  fetch_add,
  compare_swap,
  send_imm,
  write_imm
};
enum class connection_kind : std::uint8_t { rc, uc, ud, xrc, raw };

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
}  // namespace connection

namespace exchange {
/// No control connection: each end is told everything, and runs by itself.
struct none {};
}  // namespace exchange

template <class T>
concept test_tag = std::same_as<decltype(T::kind), const test_kind>;
template <class T>
concept verb_tag = std::same_as<decltype(T::kind), const verb_kind>;
template <class T>
concept connection_tag = std::same_as<decltype(T::kind), const connection_kind>;

/// One cell of the matrix, as a value.
struct variant_id {
  test_kind test{};
  verb_kind verb{};
  connection_kind connection{};
  bool rdma_cm{};  ///< The exchange asks for queue pairs connected through rdma_cm.
  bool alone{};    ///< The exchange is `none`.

  friend constexpr bool operator==(const variant_id&, const variant_id&) = default;
};

constexpr std::string_view name(test_kind test) {
  switch (test) {
    case test_kind::latency: return "latency";
    case test_kind::bandwidth: return "bandwidth";
  }
  return "unknown";
}

constexpr std::string_view name(verb_kind verb) {
  switch (verb) {
    case verb_kind::send: return "send";
    case verb_kind::write: return "write";
    case verb_kind::read: return "read";
    case verb_kind::fetch_add: return "fetch_add";
    case verb_kind::compare_swap: return "compare_swap";
    case verb_kind::send_imm: return "send_imm";
    case verb_kind::write_imm: return "write_imm";
  }
  return "unknown";
}

constexpr std::string_view name(connection_kind connection) {
  switch (connection) {
    case connection_kind::rc: return "RC";
    case connection_kind::uc: return "UC";
    case connection_kind::ud: return "UD";
    case connection_kind::xrc: return "XRC";
    case connection_kind::raw: return "RawEth";
  }
  return "unknown";
}

constexpr bool is_send(verb_kind verb) {
  return verb == verb_kind::send || verb == verb_kind::send_imm;
}

constexpr bool is_write(verb_kind verb) {
  return verb == verb_kind::write || verb == verb_kind::write_imm;
}

constexpr bool has_immediate(verb_kind verb) {
  return verb == verb_kind::send_imm || verb == verb_kind::write_imm;
}

/// Whether each message uses up a receive, so that its target sees it complete.
constexpr bool consumes_recv(verb_kind verb) { return is_send(verb) || has_immediate(verb); }

constexpr bool is_atomic(verb_kind verb) {
  return verb == verb_kind::fetch_add || verb == verb_kind::compare_swap;
}

/// Reads and atomics bring data back, so their own completion ends a round trip.
constexpr bool is_read_or_atomic(verb_kind verb) {
  return verb == verb_kind::read || is_atomic(verb);
}

constexpr bool is_reliable(connection_kind connection) {
  return connection == connection_kind::rc || connection == connection_kind::xrc;
}

/// Whether the server answers every message with one of its own.
constexpr bool is_ping_pong(variant_id variant) {
  return variant.test == test_kind::latency && !is_read_or_atomic(variant.verb);
}

// The first release's names for two of these.
constexpr bool takes_receive(verb_kind verb) { return consumes_recv(verb); }
constexpr bool fetches(verb_kind verb) { return is_read_or_atomic(verb); }

}  // namespace verbench
