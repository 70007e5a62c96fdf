#pragma once
// A whole run in our own dialect: agree, connect, measure every size.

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
#include <verbench/exchange/channel.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/run/measure.hpp>
#include <verbench/run/measure_continuous.hpp>
#include <verbench/run/measure_validated.hpp>
#include <verbench/session/path_probe.hpp>
#include <verbench/session/run_context.hpp>
#include <verbench/setup/qp_exchange.hpp>

namespace verbench::detail {

inline compiled_variant find_variant(repertoire known, variant_id wanted) {
  for (compiled_variant each : known) {
    each.id.rdma_cm = wanted.rdma_cm;
    if (each.id == wanted) return each;
  }
  const variant_id own = known.front().id;
  refuse(fmt::format("the client asks for {} {} over {}, and the server runs {} {}{}",
                     name(wanted.verb), name(wanted.test), name(wanted.connection), name(own.verb),
                     name(own.test),
                     known.size() == 1 ? fmt::format(" over {}", name(own.connection)) : ""),
         "run the same program on both sides");
}

/// Call once the two sides have told each other.
inline void learn_features(const station& here, control& peer, std::vector<std::string> theirs) {
  if (here.run.side == role::client)
    check_features(needed_features(here.variant.id, here.given), theirs);
  peer.learn_features(std::move(theirs));
  if (here.given.endless && !here.given.data_validation &&
      !peer.peer_has(feature::continuous_load)) {
    notify(here.given, fmt::format("the {}'s verbench lacks the feature '{}', so the load pauses "
                                   "between rows, and no row shows a stall in that pause",
                                   name(other(here.run.side)), feature::continuous_load));
  }
}

/// `memory` may be null.
inline void measure_continuously(station& here, driver& link, const payload* memory) {
  std::optional<continuous_rows> rows;
  here.measure_rows(link.peer(), [&](std::uint32_t size) {
    if (!rows) {
      link.warm_up(size, [&] {
        if (memory != nullptr) memory->forget_arrivals();
      });
      link.start_together();
      rows.emplace(link, link.peer(), &link.peer(), link.discards_data() ? nullptr : memory);
    }
    return rows->next(size);
  });
}

inline void converse(station& here, control& peer) {
  here.run.exchange = peer.link().name();
  here.allow_for_set_up(peer);
  message::offer mine =
      make_offer(here.ports, here.variant.id, here.given, peer.link().local_address());
  mine.features = own_features();
  const message::offer theirs = peer.trade(mine, "its devices");
  check_offer(theirs);
  learn_features(here, peer, theirs.features);
  if ((here.given.rounds || here.given.taper_bytes) && !theirs.knows_rounds)
    refuse("the server's verbench is too old for --repeat and --taper", "update it");
  const std::vector<agreement> candidates = here.candidates(
      here.run.side == role::client ? rank_paths(mine, theirs) : rank_paths(theirs, mine));

  endpoint& self = here.set_up(choose_path(candidates, peer), peer);
  const both_keys keys = join(self, peer);
  here.describe_run(self, keys.local.address, keys.peer.address);
  driver link(self, peer, here.run, keys.peer, here.variant.run);
  if (link.runs_continuously()) {
    link.aim_at(self.chosen.sizes.front());
    const payload memory(self.deal, self.chosen, link.work(), keys.peer.pattern);
    memory.prepare();
    return measure_continuously(here, link, &memory);
  }
  here.measure_rows(peer, [&](std::uint32_t size) {
    return here.given.data_validation ? validated_row(link, size).measure()
                                      : measure_row(link, size);
  });
}

/// The peer hears why a run ends before our queue pairs vanish, or it would blame them.
inline void hold_session(station& here, control& peer, const std::function<void()>& steps) {
  result& run = here.run;
  here.to_the_end(peer, steps, [&](const error* problem) {
    if (auto theirs = peer.part({run.local.counters, run.local.far_from_device}, problem)) {
      run.peer.counters = std::move(theirs->counters);
      run.peer.far_from_device = theirs->far_from_device;
    }
  });
}

/// What both sides do once the request has been made.
using script = void (*)(station&, control&);

/// Greetings have been swapped on `link`.
inline void act_as_client(station& here, std::unique_ptr<channel> link, script steps = converse) {
  control peer(std::move(link), frame_parser{}, role::client, here.given.stop);
  hold_session(here, peer, [&] {
    peer.send(message::request{here.variant.id, here.given});
    steps(here, peer);
  });
}

inline void act_as_server(station& here, visitor client, repertoire known,
                          script steps = converse) {
  control peer(std::move(client.link), std::move(client.parser), role::server, here.given.stop);
  hold_session(here, peer, [&] {
    check_features(client.request.needs, own_features());
    if (client.request.purpose != message::errand::one_run) {
      refuse("the client needs many runs, and the server is a benchmark that makes one",
             "start verbench serve there");
    }
    const compiled_variant wanted = find_variant(known, client.request.variant);
    here.take_up(wanted, adopt(here.given, client.request.wanted));
    steps(here, peer);
  });
}

}  // namespace verbench::detail
