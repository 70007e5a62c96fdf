#pragma once
// The test, the verb and the connection type as run-time values, and what each verb does.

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
  write_imm,
  mix  ///< Several of the others, which `variant_id::mixed` lists.
};
enum class connection_kind : std::uint8_t { rc, uc, ud, xrc, raw, dc, srd };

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
    case verb_kind::mix: return "mix";
  }
  return "unknown";
}

constexpr bool is_send(verb_kind verb) {
  return verb == verb_kind::send || verb == verb_kind::send_imm;
}

/// A verb's bit in a set of verbs.
constexpr std::uint8_t bit_of(verb_kind verb) {
  return verb < verb_kind::mix ? static_cast<std::uint8_t>(1U << static_cast<unsigned>(verb)) : 0;
}

constexpr bool is_read(verb_kind verb) { return verb == verb_kind::read; }

constexpr bool is_write(verb_kind verb) {
  return verb == verb_kind::write || verb == verb_kind::write_imm;
}

constexpr bool has_immediate(verb_kind verb) {
  return verb == verb_kind::send_imm || verb == verb_kind::write_imm;
}

/// Whether each message consumes a receive WR, so that the target gets a completion.
constexpr bool consumes_recv(verb_kind verb) { return is_send(verb) || has_immediate(verb); }

constexpr bool is_atomic(verb_kind verb) {
  return verb == verb_kind::fetch_add || verb == verb_kind::compare_swap;
}

/// Reads and atomics bring data back, so their own completion ends a round trip.
constexpr bool is_read_or_atomic(verb_kind verb) {
  return verb == verb_kind::read || is_atomic(verb);
}

// The first release's names for `consumes_recv` and `is_read_or_atomic`.
constexpr bool takes_receive(verb_kind verb) { return consumes_recv(verb); }
constexpr bool fetches(verb_kind verb) { return is_read_or_atomic(verb); }

}  // namespace verbench
