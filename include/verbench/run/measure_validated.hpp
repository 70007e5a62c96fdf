#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>

#include <fmt/format.h>

#include <verbench/run/make_row.hpp>
#include <verbench/run/synced_runner.hpp>
#include <verbench/run/validation_batch.hpp>
#include <verbench/run/warmup.hpp>

namespace verbench::detail {

/// A row in which every byte is checked. It runs the usual loop in bursts that fit in memory, and
/// fills and checks between them, off the clock. The client says how long each burst is.
class validated_row {
 public:
  validated_row(driver& link, std::uint32_t size)
      : link_(link), chosen_(link.chosen()), size_(size), warmup_(warmup_for(chosen_, size)) {
    link.aim_at(size);
    job& work = link.work();
    const std::uint64_t stride = round_up(size, chosen_.cache_line_bytes);
    const std::uint64_t slots = link.layout().message_slot / stride;
    work.addresses = {stride, slots * stride};
    // One byte numbers the turns of a ping-pong, and messages of under 4 bytes.
    longest_ = std::min<std::uint64_t>(slots, link.deal().latency() || size < 4 ? 255 : 4096);
    for (const std::uint32_t receives : {assured_receives(chosen_), link.peer_keys().rx_depth}) {
      if (receives != 0) longest_ = std::min<std::uint64_t>(longest_, std::max(receives, 2U) - 1);
    }
  }

  row measure() {
    for (message::burst next = agree_on_burst(); next.count != 0; next = agree_on_burst())
      run(next);
    found_.sent = sent_;
    found_.received = arrived_;
    link_.work().start = 0;
    account mine{link_.tally_of(found_), {}};
    const verb_kind verb = link_.deal().variant.verb;
    const bool is_target = link_.deal().is_target();
    if (is_atomic(verb) && is_target) mine.found.atomic_counter = all_arrived_;
    if (!is_atomic(verb) && (verb == verb_kind::read ? link_.deal().sends() : is_target))
      mine.found.intact_bytes = size_;
    const account theirs{link_.swap_tallies(mine.counted),
                         link_.peer().trade(mine.found, "its results")};
    return make_row(link_.run(), size_, unmeasured_, mine, theirs, found_, link_.work().clock);
  }

 private:
  message::burst agree_on_burst() {
    if (link_.deal().side == role::server) {
      const auto next = link_.peer().expect<message::burst>("the next burst");
      if (next.count > longest_) wire::malformed();
      return next;
    }
    const message::burst next = plan_burst();
    link_.peer().send(next);
    return next;
  }

  /// A timed row has no use for margins, since both sides stop between bursts.
  message::burst plan_burst() {
    if (done_ != 0 && passed(began_ + longest_warmup)) warmup_ = std::min(warmup_, done_);
    if (done_ < warmup_) return {std::min(longest_, warmup_ - done_), false, seed_};
    if (done_ == warmup_) began_ = after({});
    if (chosen_.iterations != 0)
      return {std::min(longest_, warmup_ + chosen_.iterations_at(size_) - done_), true, seed_};
    const bool time_is_up =
        done_ > warmup_ && passed(began_ + std::chrono::seconds(chosen_.duration_s));
    return {time_is_up ? 0 : longest_, true, seed_};
  }

  void run(const message::burst& next) {
    burst memory(link_, next.seed, done_ + 1, next.count);
    outcome& into = next.measured ? found_ : warming_;
    link_.run_loop(next.count, into);
    link_.swap_tallies({});
    const std::uint64_t arrived = memory.check();
    if (link_.deal().given.explain_validation) {
      notify(link_.deal().given,
             fmt::format("at {} bytes, messages {} to {} on each queue pair are as they were sent",
                         size_, done_ + 1, done_ + next.count));
    }
    done_ += next.count;
    all_arrived_ += arrived;
    if (next.measured) {
      sent_ += into.sent;
      arrived_ += arrived;
    } else {
      unmeasured_ += next.count;
    }
  }

  driver& link_;
  const settings& chosen_;
  std::uint32_t size_;
  std::uint64_t warmup_;
  std::uint64_t longest_;
  std::uint64_t seed_ = std::random_device{}();
  deadline began_ = after({});  ///< The warm-up, and then the row.
  outcome warming_;
  outcome found_;
  // On each lane:
  std::uint64_t done_ = 0;
  std::uint64_t unmeasured_ = 0;
  // Over all lanes:
  std::uint64_t sent_ = 0;
  std::uint64_t arrived_ = 0;
  std::uint64_t all_arrived_ = 0;
};

}  // namespace verbench::detail
