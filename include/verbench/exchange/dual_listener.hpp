#pragma once

#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/rdma_cm.hpp>
#include <verbench/exchange/tcp.hpp>

namespace verbench::detail {

/// Hears both TCP and rdma_cm clients on one port number, so that a server needs no flag.
///
/// An iWARP device that shares TCP's ports cannot listen beside us, and its clients arrive at our
/// TCP socket instead. When one does, the port goes to rdma_cm for a moment and the client's next
/// attempt finds it there.
class dual_listener {
 public:
  dual_listener(std::uint16_t port, const local_end& at)
      : at_(at), tcp_(std::in_place, port, at), port_(tcp_->port()) {
    listen_on_rdma_cm();
  }

  /// For a server that expects rdma_cm. Stock perftest's client makes no second attempt, so the
  /// port is rdma_cm's for good, and TCP's too only if they can share it.
  void favour_rdma_cm() {
    rdma_cm_.reset();
    tcp_.reset();
    rdma_cm_.emplace(port_, at_);
    lent_until_ = deadline::max();
    try {
      tcp_.emplace(port_, at_);
    } catch (const error&) {
      tcp_.reset();
    }
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }

  std::unique_ptr<channel> accept(deadline until) {
    if (!tcp_ && expired(lent_until_)) give_port_to_tcp();
    wait_for({tcp_ ? tcp_->fd() : -1, rdma_cm_ ? rdma_cm_->fd() : -1}, POLLIN, until);
    if (auto link = rdma_cm_ ? channel_if(rdma_cm_->accept({})) : nullptr) {
      // A TCP client would find iWARP's listener, so the loan ends as soon as it can.
      if (lent_until_ != deadline::max()) lent_until_ = {};
      return link;
    }
    std::optional<exchange::tcp> link = tcp_ ? tcp_->accept({}) : std::nullopt;
    if (link && !(rdma_cm_ && rdma_cm_->hears_every_interface()) && speaks_iwarp(*link)) {
      link.reset();
      lend_port_to_rdma_cm();
    }
    return channel_if(std::move(link));
  }

 private:
  static bool speaks_iwarp(const exchange::tcp& link) {
    constexpr std::string_view mpa_request = "MPA ID Req Frame";  // RFC 5044
    std::array<char, mpa_request.size()> first{};
    wait_for({link.fd()}, POLLIN, after(wait_slice));
    ::recv(link.fd(), first.data(), first.size(), MSG_PEEK | MSG_DONTWAIT);
    return std::string_view(first.data(), first.size()) == mpa_request;
  }

  void listen_on_rdma_cm() {
    try {
      rdma_cm_.emplace(port_, at_);
    } catch (const error&) {
      rdma_cm_.reset();  // Many hosts have no rdma_cm, and TCP clients need none.
    }
  }

  void lend_port_to_rdma_cm() {
    tcp_.reset();
    listen_on_rdma_cm();
    lent_until_ = after(std::chrono::seconds(2));
  }

  void give_port_to_tcp() {
    rdma_cm_.reset();
    try {
      tcp_.emplace(port_, at_);
    } catch (const error&) {
      lent_until_ = after(std::chrono::seconds(1));  // A connection may still hold the port.
    }
    listen_on_rdma_cm();
  }

  local_end at_;
  std::optional<exchange::tcp::listener> tcp_;
  std::uint16_t port_;
  std::optional<exchange::rdma_cm::listener> rdma_cm_;
  deadline lent_until_;
};

}  // namespace verbench::detail
