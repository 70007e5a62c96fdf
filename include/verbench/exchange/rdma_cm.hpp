#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/verbs_stream.hpp>
#include <verbench/verbs/rdma_cm.hpp>

namespace verbench::exchange {

/// Control over an RDMA connection of its own. The host is an address of an RDMA interface.
class rdma_cm {
 public:
  static constexpr std::string_view name = "rdma_cm";
  static constexpr bool connects_queue_pairs = true;

  class listener {
   public:
    /// Listens on every RDMA interface on which the port is free. An iWARP device may share its
    /// port numbers with TCP.
    explicit listener(std::uint16_t port, const local_end& at = {}) {
      using detail::socket_address;
      const bool narrowed = at.address || at.ipv6_only;
      everywhere_ = add(at.address ? socket_address(*at.address, port)
                                   : socket_address::wildcard(narrowed ? AF_INET6 : AF_INET, port));
      if (everywhere_) {
        if (!narrowed) add(socket_address::wildcard(AF_INET6, port));  // May fail.
        return;
      }
      const std::string reason = detail::describe_errno(errno);
      for (const auto& local : detail::rdma_addresses()) {
        if (!at.address && !(at.ipv6_only && detail::is_ipv4(local.ip))) add({local.ip, port});
      }
      if (ids_.empty()) {
        throw_failure(fmt::format("cannot listen on rdma_cm port {}: {}", port, reason),
                      "end the server that holds it (rdma res show cm_id), or give both sides "
                      "another `control_port`");
      }
    }

    [[nodiscard]] std::uint16_t port() const {
      return ntohs(rdma_get_src_port(ids_.front().get()));
    }
    [[nodiscard]] int fd() const { return events_.fd(); }
    [[nodiscard]] bool listens_everywhere() const { return everywhere_; }

    [[nodiscard]] std::optional<rdma_cm> accept(deadline until) const {
      std::optional<detail::cm_event> event = events_.next(until);
      if (!event || !event->requester) return std::nullopt;
      // The connection outlives this listener, so it needs its own event channel.
      detail::cm_events own_events;
      detail::owned<rdma_cm_id> id = std::move(event->requester);
      detail::check_errno(rdma_migrate_id(id.get(), own_events.get()), "move an rdma_cm id");
      rdma_cm link(std::move(own_events), std::move(id));
      try {
        link.stream_->accept(event->private_data);
      } catch (const detail::shortage&) {
        throw;
      } catch (const error&) {
        return std::nullopt;  // The client has gone.
      }
      return link;
    }

   private:
    bool add(const detail::socket_address& address) {
      auto id = events_.try_listen(address, RDMA_PS_TCP);
      if (!id) return false;
      ids_.push_back(std::move(id));
      return true;
    }

    detail::cm_events events_;
    std::vector<detail::owned<rdma_cm_id>> ids_;
    bool everywhere_ = false;
  };

  /// Retries until `timeout`, so the server may start later.
  static rdma_cm connect(const std::string& host, std::uint16_t port,
                         const std::stop_token& stop = {}, const local_end& from = {},
                         std::chrono::seconds timeout = detail::default_connect_timeout) {
    {
      const detail::cm_events available;
    }  // Fails at once if this host has no rdma_cm.
    return detail::connect_with_retries(
        host, port, stop, from, timeout,
        "start the server, and name it by an address of its RDMA interface (IPoIB on InfiniBand), "
        "not by a management address or an IPv6 link-local one",
        connect_once);
  }

  void send(std::span<const std::byte> bytes, deadline until) { stream_->send(bytes, until); }
  std::size_t receive(std::span<std::byte> bytes, deadline until) {
    return stream_->receive(bytes, until);
  }
  [[nodiscard]] ip_address local_address() const { return stream_->local_address(); }
  [[nodiscard]] ip_address peer_address() const { return stream_->peer_address(); }

 private:
  rdma_cm(detail::cm_events events, detail::owned<rdma_cm_id> id)
      : stream_(std::make_unique<detail::verbs_stream>(std::move(events), std::move(id))) {}

  static rdma_cm connect_once(const detail::socket_address& address, const local_end& from,
                              const detail::wait_limit& wait) {
    detail::cm_events events;
    detail::owned<rdma_cm_id> id = events.create_id(RDMA_PS_TCP);
    detail::socket_address source(from.address.value_or(ip_address{}), 0);
    detail::resolve_route(events, id.get(), from.address ? source.get() : nullptr, address, wait);
    rdma_cm link(std::move(events), std::move(id));
    link.stream_->connect(wait);
    return link;
  }

  std::unique_ptr<detail::verbs_stream> stream_;
};

}  // namespace verbench::exchange
