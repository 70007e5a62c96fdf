#pragma once
// A whole run in verbench's own protocol: agree on a path, connect, and measure every size.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/control/accept.hpp>
#include <verbench/control/connection.hpp>
#include <verbench/control/features.hpp>
#include <verbench/control/hello.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/run/measure.hpp>
#include <verbench/run/measure_continuous.hpp>
#include <verbench/run/measure_requests.hpp>
#include <verbench/session/path_probe.hpp>
#include <verbench/session/run_context.hpp>
#include <verbench/setup/qp_exchange.hpp>

namespace verbench::detail {

/// Call this after the two sides have swapped their features.
inline void learn_features(const run_context& context, control_connection& peer,
                           std::vector<std::string> theirs) {
  if (context.run.side == role::client)
    check_features(needed_features(context.variant.id, context.opts), theirs);
  peer.learn_features(std::move(theirs));
  if (context.opts.endless && !context.opts.data_validation &&
      !peer.peer_has(feature::continuous_load)) {
    notify(context.opts, fmt::format("the {}'s verbench lacks the feature '{}', so the load pauses "
                                     "between rows, and no row shows a stall in that pause",
                                     name(other(context.run.side)), feature::continuous_load));
  }
}

/// The first release refuses a later connection type, a mix or a latency test on several QPs before
/// it makes an offer, and calls the first two "unknown". Its remedy would mislead.
inline message::offer swap_offers(const run_context& context, control_connection& peer,
                                  const message::offer& mine) {
  try {
    return peer.swap_with_peer(mine, "its devices");
  } catch (const error& refusal) {
    for (const char* const words :
         {" over unknown, ", " asks for unknown ", "-q above 1 applies only to"}) {
      if (context.run.side == role::client && refusal.cause().find(words) != std::string::npos)
        check_features(needed_features(context.variant.id, context.opts), {});
    }
    throw;
  }
}

/// Where rails are joined, every client would choose the same port of a server that has several
/// clients. So a client with one port is offered the port of the same name first. The route of the
/// control connection still counts if it leads through the client's port.
inline message::offer offer_namesake_first(run_context& context, control_connection& peer,
                                           message::offer& mine) {
  auto theirs = peer.expect<message::offer>("its devices");
  const auto namesake = std::ranges::find_if(mine.ports, [&](const port_offer& own) {
    return theirs.ports.size() == 1 && label(own.identity) == label(theirs.ports[0].identity);
  });
  if (namesake != mine.ports.end()) {
    std::swap(context.ports.front(), *(context.ports.begin() + (namesake - mine.ports.begin())));
    std::swap(mine.ports.front(), *namesake);
    for (port_offer& own : mine.ports) own.on_route = own.on_route && theirs.ports[0].on_route;
  }
  peer.send(mine);
  return theirs;
}

/// `memory` may be null.
inline void measure_continuously(run_context& context, synced_runner& runner,
                                 const payload* memory) {
  std::optional<continuous_rows> rows;
  context.measure_rows(runner.peer(), [&](std::uint32_t size) {
    if (!rows) {
      runner.warm_up(size, [&] {
        if (memory != nullptr) memory->forget_arrivals();
      });
      if (context.device() != nullptr) context.device()->expect_continuous_load();
      runner.begin_measuring();
      runner.start_together();
      rows.emplace(runner, runner.peer(), &runner.peer(),
                   skips_data_check(context.run) ? nullptr : memory);
    }
    return rows->next(size);
  });
}

/// Swaps offers with the peer, and returns the plan for the path that both sides then choose.
inline run_plan agree_on_path(run_context& context, control_connection& peer) {
  context.run.exchange = peer.link().name();
  context.allow_for_set_up(peer);
  context.prepare_memory(peer);
  message::offer mine =
      make_offer(context.ports, context.variant.id, context.opts, peer.link().local_address());
  mine.features = own_features();
  const bool is_client = context.run.side == role::client;
  // rdma_cm has connected to the address of a port, on purpose.
  const bool shares_ports =
      !is_client && context.opts.group != nullptr && context.run.exchange != "rdma_cm";
  const message::offer theirs =
      shares_ports ? offer_namesake_first(context, peer, mine) : swap_offers(context, peer, mine);
  check_offer(theirs);
  learn_features(context, peer, theirs.features);
  if ((context.opts.rounds || context.opts.taper_bytes) && !theirs.knows_rounds)
    throw_usage("the server's verbench is too old for `rounds` and `taper_bytes`", "update it");
  const std::vector<run_plan> candidates = context.candidates(rank_paths(
      is_client ? mine : theirs, is_client ? theirs : mine, context.run.exchange == "rdma_cm"));
  return choose_path(candidates, peer);
}

inline void run_native(run_context& context, control_connection& peer) {
  endpoint& self = context.set_up(agree_on_path(context, peer), peer);
  const qp_infos both = connect_qps(self, peer, context.run.local.memory);
  context.run.peer.memory = both.remote.memory;
  context.describe_run(self, both.local.address, both.remote.address);
  synced_runner runner(self, peer, context.run, both.remote, context.variant.run);
  if (runner.runs_continuously()) {
    runner.set_size(self.settings.sizes.front());
    const payload memory(runner, both.remote.pattern);
    memory.prepare();
    return measure_continuously(context, runner, &memory);
  }
  if (context.variant.id.is_mix()) {
    mix_rows rows(runner);
    return context.measure_rows(
        peer, [&](std::uint32_t size) { return rows.next(size); },
        [&] { return rows.round_goes_on(); });
  }
  context.measure_rows(peer, [&](std::uint32_t size) {
    if (!self.settings.data_validation && !self.settings.uses_rings())
      return measure_row(runner, size);
    loop_result found;
    return measure_rings_or_batches(runner, size, found);
  });
}

/// Tells the peer why the run ends before our QPs are destroyed. Otherwise the peer would report
/// the resulting completion errors as the cause.
inline void run_session(run_context& context, control_connection& peer,
                        const std::function<void()>& steps) {
  result& run = context.run;
  context.run_and_finish(peer, steps, [&](const error* problem) {
    if (const auto theirs = peer.close(message::bye::of(run.local), problem))
      theirs->record_in(run.peer);
  });
}

/// What both sides do once the request has been made.
using session_fn = void (*)(run_context&, control_connection&);

/// Call this after the hellos.
inline void act_as_client(run_context& context, std::unique_ptr<channel> link,
                          session_fn steps = run_native) {
  control_connection peer(std::move(link), frame_parser{}, role::client, context.opts.stop);
  run_session(context, peer, [&] {
    peer.send(message::request{context.variant.id, context.opts});
    steps(context, peer);
  });
}

inline void run_as_client_after_hello(run_context& context, std::unique_ptr<channel> link) {
  if (const auto stock = swap_hellos(*link, context.opts)) throw_perftest_peer(*stock);
  act_as_client(context, std::move(link));
}

inline void act_as_server(run_context& context, pending_client client, variant_list known,
                          session_fn steps = run_native) {
  control_connection peer(std::move(client.link), std::move(client.parser), role::server,
                          context.opts.stop);
  run_session(context, peer, [&] {
    check_features(client.request.needs, own_features());
    if (client.request.purpose != message::request_kind::one_run) {
      throw_usage("the client needs many runs, and the server is a benchmark that makes one",
                  "start verbench serve there");
    }
    const compiled_variant wanted = find_variant(known, client.request.variant);
    context.set_test(wanted, merge_client_options(context.opts, client.request.wanted));
    steps(context, peer);
  });
}

}  // namespace verbench::detail
