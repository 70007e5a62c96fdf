#pragma once
// A whole run, for each role: agree, connect, measure every size.

#include <infiniband/verbs.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/kernel/compiled.hpp>
#include <verbench/protocol/control.hpp>
#include <verbench/protocol/endpoint.hpp>
#include <verbench/protocol/health.hpp>
#include <verbench/protocol/join.hpp>
#include <verbench/protocol/path.hpp>
#include <verbench/protocol/plain_row.hpp>
#include <verbench/protocol/probe.hpp>
#include <verbench/protocol/reception.hpp>
#include <verbench/protocol/remarks.hpp>
#include <verbench/protocol/validate.hpp>
#include <verbench/protocol/validated_row.hpp>
#include <verbench/verbs/counters.hpp>
#include <verbench/verbs/placement.hpp>

namespace verbench::detail {

inline compiled_variant find_variant(repertoire known, variant_id wanted) {
  for (compiled_variant each : known) {
    each.id.rdma_cm = wanted.rdma_cm;
    if (each.id == wanted) return each;
  }
  refuse(fmt::format("the client asks for {} {} over {}, and the server runs {} {}",
                     name(wanted.verb), name(wanted.test), name(wanted.connection),
                     name(known.front().id.verb), name(known.front().id.test)),
         "run the same program on both sides");
}

/// One side of one run. It fills in `run` as it goes, so that a failure keeps the finished rows.
class session {
 public:
  /// Fails before any peer is involved if this host cannot take part.
  session(role side, const compiled_variant& variant, const options& given, result& run)
      : variant_(variant), given_(with_knobs(given, variant.fixed)), run_(run) {
    run_.side = side;
    run_.variant = variant.id;
    validate(variant.id, given_);
    const auto number =
        given_.device_port ? std::optional(or_default(given_.device_port, 0)) : std::nullopt;
    ports_ = active_ports(given_.device, number);
    if (given_.gid_index) check_gid_index(ports_, *given_.gid_index);
  }

  void as_client(std::unique_ptr<channel> link) {
    peer_.emplace(std::move(link), frame_parser{}, role::client, given_.stop);
    to_the_end([&] {
      peer_->send(message::request{variant_.id, given_});
      converse();
    });
  }

  void as_server(visitor client, repertoire known) {
    peer_.emplace(std::move(client.link), std::move(client.parser), role::server, given_.stop);
    to_the_end([&] {
      const message::request& request = client.request;
      variant_ = find_variant(known, request.variant);
      run_.variant = variant_.id;
      given_ = with_knobs(adopt(given_, request.wanted), variant_.fixed);
      validate(variant_.id, given_);
      converse();
    });
  }

 private:
  /// The peer hears why before our queue pairs vanish, or it would blame them.
  void to_the_end(const std::function<void()>& steps) {
    try {
      steps();
    } catch (const error& problem) {
      part(&problem);
      throw;
    } catch (const std::exception& unexpected) {
      const error problem(failure::run_failed, unexpected.what());
      part(&problem);
      throw;
    }
    part(nullptr);
  }

  void part(const error* problem) {
    if (counters_) run_.local.counters = counters_->increases();
    if (auto theirs = peer_->part({run_.local.counters, run_.local.far_from_device}, problem)) {
      run_.peer.counters = std::move(theirs->counters);
      run_.peer.far_from_device = theirs->far_from_device;
    }
    for (const std::string& notice : explain_result(run_, problem != nullptr))
      notify(given_, notice);
  }

  void converse() {
    control& peer = *peer_;
    run_.exchange = peer.link().name();
    const std::chrono::seconds timeout = stall_limit_for(given_, 0);
    // Pinning memory shows no progress, and takes time in proportion to the size.
    peer.set_limits(timeout, stall_limit_for(given_, given_.size.value_or(1U << 23) *
                                                         given_.queue_pairs.value_or(1) / 16));

    const agreement deal = agree();
    const placement near_device(deal.device);
    run_.local.far_from_device = near_device.far();
    counters_.emplace(deal.device);
    make_nonblocking(deal.device.context->async_fd);
    peer.also_watch([device = deal.device] { check_device_events(device); });

    endpoint& self = self_.emplace(deal, peer.shared().progress);
    self.chosen.bound_to_numa_node = near_device.bound();
    const both_keys keys = join(self, peer);
    describe_run(self, keys);
    driver link(self, peer, run_, keys.peer, variant_.run);
    if (given_.on_connected) given_.on_connected(run_);

    remarks reviewer(run_, given_);
    for (const std::uint32_t size : run_.settings.sizes) {
      row done =
          given_.data_validation ? validated_row(link, size).measure() : measure_row(link, size);
      reviewer.review(done);
      run_.rows.push_back(std::move(done));
      if (given_.on_row) given_.on_row(run_, run_.rows.back());
    }
  }

  agreement agree() {
    const message::offer mine =
        make_offer(ports_, variant_.id, given_, peer_->link().local_address());
    const message::offer theirs = peer_->trade(mine, "its devices");
    check_offer(theirs);
    const bool client = run_.side == role::client;
    std::vector<agreement> candidates;
    for (const path& route : rank_paths(client ? mine : theirs, client ? theirs : mine)) {
      if (candidates.size() == max_probes) break;
      candidates.push_back({variant_.id, variant_.fixed, run_.side, given_,
                            ports_[route.of(run_.side).port_index], route});
    }
    const agreement& deal = choose_path(candidates, *peer_);
    run_.local = deal.local().port.identity;
    run_.peer = deal.peer().port.identity;
    return deal;
  }

  void describe_run(const endpoint& self, const both_keys& keys) {
    run_.settings = self.chosen;
    run_.local_address = keys.local.address;
    run_.peer_address = keys.peer.address;
    if (self.deal.latency() && variant_.id.verb == verb_kind::write) {
      run_.settings.last_byte_in_order =
          ibv_query_qp_data_in_order(self.lanes.front().qp, IBV_WR_RDMA_WRITE, 0) == 1;
    }
  }

  compiled_variant variant_;
  options given_;
  result& run_;
  std::vector<port> ports_;
  std::optional<counter_snapshot> counters_;
  std::optional<endpoint> self_;
  std::optional<control> peer_;  ///< Last, so that its thread ends before what it watches.
};

/// `open` is called once this side is known to be able to run.
inline void run_client(const compiled_variant& variant, const options& given, result& run,
                       const std::function<std::unique_ptr<channel>()>& open) {
  session side(role::client, variant, given, run);
  side.as_client(open());
}

/// `assumed` is the variant against which the server's own options are checked beforehand.
inline void run_server(const compiled_variant& assumed, repertoire known, const options& given,
                       result& run, const std::function<visitor()>& await_client) {
  session side(role::server, assumed, given, run);
  side.as_server(await_client(), known);
}

template <class Exchange>
std::unique_ptr<channel> dial(const std::string& host, const options& given) {
  return channel_over(Exchange::connect(host, control_port_of(given), given.stop));
}

/// Listens until a client has made its request, and no longer.
template <class Listener>
visitor await_client(const options& given) {
  Listener listener(control_port_of(given));
  if (given.on_listening) given.on_listening(listener.port());
  const auto accept = [&](deadline until) {
    if constexpr (requires { channel_if(listener.accept(until)); }) {
      return channel_if(listener.accept(until));
    } else {
      return listener.accept(until);
    }
  };
  return admit(accept, given);
}

/// Both ends in this process: the client on this thread, and a silent server on another.
inline void run_loopback(const compiled_variant& variant, const options& given, result& run) {
  options quiet;
  quiet.device = given.device;
  quiet.device_port = given.device_port;
  quiet.gid_index = given.gid_index;
  quiet.max_memory = given.max_memory.value_or(std::uint64_t{1} << 60);
  result far_run;

  auto [near_end, far_end] = exchange::in_process::pair();
  std::jthread server;
  session near(role::client, variant, given, run);
  auto far = std::make_unique<session>(role::server, variant, quiet, far_run);
  server =
      std::jthread([&, far = std::move(far), link = channel_over(std::move(far_end))]() mutable {
        try {
          far->as_server(hear_out(std::move(link), quiet), {&variant, 1});
        } catch (const std::exception&) {
          return;  // The client has been told, and reports it.
        }
      });
  near.as_client(channel_over(std::move(near_end)));
}

}  // namespace verbench::detail
