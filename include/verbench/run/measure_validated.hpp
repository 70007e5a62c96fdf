#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include <fmt/format.h>

#include <verbench/os/random.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/measure_timestamps.hpp>
#include <verbench/run/synced_runner.hpp>
#include <verbench/run/validation_batch.hpp>
#include <verbench/run/warmup.hpp>

namespace verbench::detail {

/// A row in which every byte is checked. It runs the ordinary loop in batches that fit in memory,
/// and fills and checks the memory between them, untimed. The client decides each batch's length.
class validated_row {
 public:
  /// `found` gets what the measured loops found.
  validated_row(synced_runner& runner, std::uint32_t size, loop_result& found)
      : runner_(runner),
        settings_(runner.settings()),
        size_(size),
        warmup_(warmup_for(settings_, size)),
        found_(found) {
    runner.set_size(size);
    runner.end_measuring();
    loop_args& args = runner.args();
    const std::uint64_t stride = round_up(size, settings_.cache_line_bytes);
    std::uint64_t slots = runner.layout().message_slot / stride;
    if (settings_.uses_rings()) {
      slots = runner.rings().memory().cells_per_qp();
      if (runner.plan().any_verb(is_send))
        slots = std::min(slots, runner.rings().buffers_per_receive_queue() - 1);
    } else {
      args.addresses = {stride, slots * stride};
    }
    for (const request_class& each : settings_.mix) size = std::min(size, each.size);
    // Round trips of a ping-pong, and messages of under 4 bytes, are numbered in one byte.
    longest_ = std::min<std::uint64_t>(slots, runner.plan().latency() || size < 4 ? 255 : 4096);
    for (const std::uint32_t receives :
         {assured_receives(settings_), runner.peer_qp_info().rx_depth}) {
      if (receives != 0) longest_ = std::min<std::uint64_t>(longest_, std::max(receives, 2U) - 1);
    }
    if (settings_.nic_timestamps)
      longest_ = std::min(longest_, timestamped_.emplace(runner).longest());
  }

  row measure() {
    for (message::validation_batch next = agree_on_batch(); next.count != 0;
         next = agree_on_batch())
      run(next);
    found_.sent = sent_;
    found_.received = arrived_;
    found_.without_receive = 0;  // `arrived_` counts those too.
    runner_.args().start = 0;
    side_counts mine{.counted = runner_.counts_of(found_), .found = {}, .is_validated = true};
    const verb_kind verb = runner_.plan().variant.verb;
    const bool is_target = runner_.plan().is_target();
    if (is_atomic(verb) && is_target) mine.found.atomic_counter = all_arrived_;
    if (!is_atomic(verb) && (verb == verb_kind::read ? runner_.plan().sends() : is_target))
      mine.found.intact_bytes = size_;
    const side_counts theirs{.counted = runner_.swap_counts(mine.counted),
                             .found = runner_.peer().swap_with_peer(mine.found, "its results"),
                             .is_validated = true};
    row made =
        make_row(runner_.run(), size_, unmeasured_, mine, theirs, found_, runner_.args().clock);
    if (timestamped_) made.nic_timestamps = timestamped_->figures();
    return made;
  }

 private:
  message::validation_batch agree_on_batch() {
    if (runner_.plan().side == role::server) {
      const auto next =
          runner_.peer().expect<message::validation_batch>("the next validation batch");
      if (next.count > longest_) wire::malformed();
      return next;
    }
    const message::validation_batch next = plan_batch();
    runner_.peer().send(next);
    return next;
  }

  /// A timed row needs no margins here, because both sides stop between batches.
  message::validation_batch plan_batch() {
    if (done_ != 0 && expired(began_ + longest_warmup)) warmup_ = std::min(warmup_, done_);
    if (done_ < warmup_) return {std::min(longest_, warmup_ - done_), false, seed_};
    if (done_ == warmup_) began_ = steady_now();
    if (settings_.iterations != 0)
      return {std::min(longest_, warmup_ + settings_.iterations_at(size_) - done_), true, seed_};
    const deadline end = began_ + std::chrono::seconds(settings_.duration_s);
    if (done_ > warmup_ && expired(end)) return {0, true, seed_};
    if (runner_.load_per_s() == 0) return {longest_, true, seed_};
    // At a low load, the longest batch could take minutes to fall due.
    const double seconds_left = std::chrono::duration<double>(end - steady_now()).count();
    const double still_due = runner_.load_per_s() / settings_.loaded_queue_pairs() * seconds_left;
    const double count = std::clamp(still_due, 1.0, static_cast<double>(longest_));
    return {static_cast<std::uint64_t>(count), true, seed_};
  }

  void run(const message::validation_batch& next) {
    validation_buffers memory(runner_, next.seed, done_ + 1, next.count);
    loop_result& into = next.measured ? found_ : warming_;
    if (next.measured && done_ == unmeasured_) runner_.begin_measuring();
    if (timestamped_ && next.measured) {
      timestamped_->run_batch(next.count, into);
    } else {
      runner_.run_loop(next.count, into);
      runner_.swap_counts({});
    }
    const std::uint64_t arrived = memory.check(into.received);
    if (runner_.plan().opts.explain_validation) {
      notify(runner_.plan().opts,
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

  synced_runner& runner_;
  const settings& settings_;
  std::uint32_t size_;
  std::uint64_t warmup_;
  std::uint64_t longest_;
  std::uint64_t seed_ = random_word();
  deadline began_ = steady_now();  ///< The start of the warm-up, and then of the row.
  loop_result warming_;
  loop_result& found_;
  std::optional<timestamped_batches> timestamped_;
  // For each QP:
  std::uint64_t done_ = 0;
  std::uint64_t unmeasured_ = 0;
  // For all QPs together:
  std::uint64_t sent_ = 0;
  std::uint64_t arrived_ = 0;
  std::uint64_t all_arrived_ = 0;
};

}  // namespace verbench::detail
