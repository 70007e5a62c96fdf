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

/// Accepts TCP and rdma_cm clients on one port number, so that a server needs no flag.
///
/// An iWARP device that shares TCP's port numbers cannot listen on the same port, and its clients
/// arrive at the TCP socket instead. When one does, this class closes the TCP socket and listens
/// through rdma_cm for 2 s, so that the client's next attempt succeeds.
class dual_listener {
 public:
  dual_listener(std::uint16_t port, const local_end& at)
      : at_(at), tcp_(std::in_place, port, at), port_(tcp_->port()) {
    listen_on_rdma_cm();
  }

  /// For a server that expects rdma_cm. A stock perftest client does not retry, so rdma_cm keeps
  /// the port permanently. TCP listens too only if the two can share the port.
  void favour_rdma_cm() {
    rdma_cm_.reset();
    tcp_.reset();
    rdma_cm_.emplace(port_, at_);
    rdma_cm_until_ = deadline::max();
    try {
      tcp_.emplace(port_, at_);
    } catch (const error&) {
      tcp_.reset();
    }
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }

  std::unique_ptr<channel> accept(deadline until) {
    if (!tcp_ && expired(rdma_cm_until_)) give_port_to_tcp();
    wait_for({tcp_ ? tcp_->fd() : -1, rdma_cm_ ? rdma_cm_->fd() : -1}, POLLIN, until);
    if (auto link = rdma_cm_ ? channel_if(rdma_cm_->accept({})) : nullptr) {
      // A TCP client would reach iWARP's listener, so return the port to TCP as soon as possible.
      if (rdma_cm_until_ != deadline::max()) rdma_cm_until_ = {};
      return link;
    }
    std::optional<exchange::tcp> link = tcp_ ? tcp_->accept({}) : std::nullopt;
    if (link && !(rdma_cm_ && rdma_cm_->listens_everywhere()) && is_iwarp_client(*link)) {
      link.reset();
      give_port_to_rdma_cm();
    }
    return channel_if(std::move(link));
  }

 private:
  static bool is_iwarp_client(const exchange::tcp& link) {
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

  void give_port_to_rdma_cm() {
    tcp_.reset();
    listen_on_rdma_cm();
    rdma_cm_until_ = after(std::chrono::seconds(2));
  }

  void give_port_to_tcp() {
    rdma_cm_.reset();
    try {
      tcp_.emplace(port_, at_);
    } catch (const error&) {
      rdma_cm_until_ = after(std::chrono::seconds(1));  // A connection may still hold the port.
    }
    listen_on_rdma_cm();
  }

  local_end at_;
  std::optional<exchange::tcp::listener> tcp_;
  std::uint16_t port_;
  std::optional<exchange::rdma_cm::listener> rdma_cm_;
  deadline rdma_cm_until_;
};

}  // namespace verbench::detail
