#pragma once
// What each connection type can do. Other code asks these traits, unless it is about one type.

#include <array>
#include <cstdint>
#include <string_view>

#include <verbench/variant/kinds.hpp>

namespace verbench {

/// How a send WR names its destination.
enum class addressed_by : std::uint8_t {
  qp,              ///< The WR names nothing, because its QP has one destination.
  address_handle,  ///< Each WR has an AH, a QPN and a Q_Key.
  remote_srq,      ///< Each WR has the number of the peer's SRQ.
  dc_target        ///< Each WR has an AH, a DCT's number and its key, and a stream.
};

enum class srq_use : std::uint8_t { never, optional, always };

/// A trait that an entry leaves out is off, so a new connection type can do nothing by default.
struct transport_traits {
  connection_kind kind{};
  std::string_view name = "unknown";  ///< As -c and the banner spell it.
  std::string_view tag{};             ///< As `connection::` and a variant's name spell it.
  bool (*carries)(verb_kind) = [](verb_kind) { return false; };
  /// Of those verbs, the ones that only ibv_wr_* can post.
  bool (*needs_wr_api)(verb_kind) = [](verb_kind) { return false; };
  addressed_by addressing = addressed_by::qp;
  srq_use srq = srq_use::never;
  std::uint32_t usual_inline = 236;  ///< perftest's inline size for a latency test of sends.
  bool reliable = false;
  bool unordered = false;  ///< Messages, and the bytes of one message, may arrive in any order.
  bool signals_every_wr = false;
  bool separate_recv_qp = false;  ///< Each direction needs a send QP and a receive QP, as in XRC.
  bool ethernet_frames = false;   ///< A message is a frame whose headers we write ourselves.
  bool multicast = false;
  bool by_rdma_cm = false;  ///< rdma_cm can connect these QPs.
  bool on_iwarp = false;
  bool on_user_qp = false;      ///< `kernel<>` can run on a caller's QP of this type.
  bool posts_directly = false;  ///< The direct backend can write its mlx5 WQEs.

  /// An unreliable datagram fits in the MTU, and a GRH precedes it in the receive buffer.
  [[nodiscard]] constexpr bool datagram() const {
    return addressing == addressed_by::address_handle && !reliable;
  }

  /// The type is reliable in the way of RC: with an ACK timeout, retries and a limit on reads.
  [[nodiscard]] constexpr bool like_rc() const { return reliable && !unordered; }
};

/// In the order of `connection_kind`. setup/transport/ has the code that sets each type up.
inline constexpr std::array transports{
    transport_traits{.kind = connection_kind::rc,
                     .name = "RC",
                     .tag = "rc",
                     .carries = [](verb_kind) { return true; },
                     .srq = srq_use::optional,
                     .reliable = true,
                     .by_rdma_cm = true,
                     .on_iwarp = true,
                     .on_user_qp = true,
                     .posts_directly = true},
    transport_traits{.kind = connection_kind::uc,
                     .name = "UC",
                     .tag = "uc",
                     .carries = [](verb_kind verb) { return is_send(verb) || is_write(verb); },
                     .on_user_qp = true,
                     .posts_directly = true},
    transport_traits{.kind = connection_kind::ud,
                     .name = "UD",
                     .tag = "ud",
                     .carries = is_send,
                     .addressing = addressed_by::address_handle,
                     .srq = srq_use::optional,
                     .usual_inline = 188,
                     .multicast = true,
                     .by_rdma_cm = true,
                     .on_user_qp = true,
                     .posts_directly = true},
    transport_traits{.kind = connection_kind::xrc,
                     .name = "XRC",
                     .tag = "xrc",
                     .carries = [](verb_kind) { return true; },
                     .addressing = addressed_by::remote_srq,
                     .srq = srq_use::always,
                     .reliable = true,
                     .separate_recv_qp = true},
    transport_traits{.kind = connection_kind::raw,
                     .name = "RawEth",
                     .tag = "raw",
                     .carries = [](verb_kind verb) { return verb == verb_kind::send; },
                     .ethernet_frames = true},
    transport_traits{.kind = connection_kind::dc,
                     .name = "DC",
                     .tag = "dc",
                     .carries = [](verb_kind) { return true; },
                     .needs_wr_api = [](verb_kind) { return true; },
                     .addressing = addressed_by::dc_target,
                     .srq = srq_use::always,
                     .usual_inline = 150,
                     .reliable = true,
                     .separate_recv_qp = true,
                     .posts_directly = true},
    transport_traits{.kind = connection_kind::srd,
                     .name = "SRD",
                     .tag = "srd",
                     .carries = [](verb_kind verb) { return !is_atomic(verb); },
                     .needs_wr_api = [](verb_kind verb) { return !is_send(verb); },
                     .addressing = addressed_by::address_handle,
                     .usual_inline = 32,
                     .reliable = true,
                     .unordered = true,
                     .signals_every_wr = true},
};

/// A type that has no entry, such as one that a newer peer asks for, can do nothing.
constexpr transport_traits traits_of(connection_kind connection) {
  for (const transport_traits& each : transports) {
    if (each.kind == connection) return each;
  }
  return {.kind = connection};
}

constexpr std::string_view name(connection_kind connection) { return traits_of(connection).name; }
constexpr bool is_reliable(connection_kind connection) { return traits_of(connection).reliable; }

}  // namespace verbench
