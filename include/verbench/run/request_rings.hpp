#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/requests/poster.hpp>
#include <verbench/measure/roles.hpp>
#include <verbench/setup/draw_requests.hpp>

namespace verbench::detail {

/// One copy of the working set. It has a key for each region, or no key if the run does not use it.
struct keyed_memory {
  std::uint64_t address = 0;
  std::vector<std::uint32_t> lkeys{};
  std::vector<std::uint32_t> rkeys{};
};

/// One side's rings of requests. It builds them from what was drawn, and points the QPs at them.
class request_rings {
 public:
  struct memory_map {
    keyed_memory source;  ///< The local memory of this side's requests.
    keyed_memory target;  ///< The memory of this side's receives, and of the peer's RDMA.
    keyed_memory remote;  ///< The peer's `target`.
  };

  /// `qps` holds the QPs of all threads, the probes' too. It and `settings` must outlive this.
  request_rings(variant_id variant, role side, const settings& settings, std::span<qp_context> qps,
                memory_map memory)
      : variant_(variant),
        settings_(settings),
        working_set_(variant, settings),
        memory_(std::move(memory)),
        sends_(sends(variant, side, settings)),
        is_target_(sends(variant, other(side), settings)) {
    for (std::size_t i = 0; i < qps.size(); ++i) {
      if (settings.is_probe_qp(i)) continue;
      qps[i].ordinal = static_cast<std::uint32_t>(qps_.size());
      qps_.push_back(&qps[i]);
    }
    args_.addressing = variant.transport().addressing;
    args_.completes_in_any_order = variant.transport().unordered;
    args_.is_mix = variant.is_mix();
    args_.all_qps = settings.loaded_queue_pairs();
    args_.seed = settings.seed.value_or(0);
    args_.poisson = settings.arrivals != arrival_process::fixed;
    args_.posts_singly = settings.arrivals || settings.probe;
    args_.has_probe_qp = settings.probe_queue_pairs != 0;
    if (is_target_ && variant.any_verb(is_send)) lay_out_receives();
  }
  request_rings(const request_rings&) = delete;
  request_rings& operator=(const request_rings&) = delete;

  [[nodiscard]] request_args& args() { return args_; }
  [[nodiscard]] const working_set& memory() const { return working_set_; }
  /// The QPs that have a ring, which the probes' QPs do not.
  [[nodiscard]] std::span<qp_context* const> qps() const { return qps_; }
  /// For `loop_args::receive_addresses`.
  [[nodiscard]] address_ring receive_indices() const { return {1, qps_.front()->arrivals.size()}; }

  /// Both sides know this. Receives that are this far apart share a buffer.
  [[nodiscard]] std::uint64_t buffers_per_receive_queue() const {
    const std::size_t sharers = receive_queue_sharers();
    return std::min(working_set_.cells_per_qp() * sharers,
                    usual_most_requests * sharers / qps_.size());
  }

  /// Begins a row. Unless it measures validated batches, its rings are drawn now.
  void set_size(std::uint32_t size) {
    args_.classes = shapes_of(variant_, settings_, size);
    drawer_.emplace(variant_, settings_, size);
    if (settings_.probe && sends_) {
      const slot_grid& cells = working_set_.cells();
      args_.probe = outgoing(request_drawer::request_at(
          cells.offset_of(cells.count() - 1), static_cast<std::uint8_t>(settings_.mix.size())));
    }
    const bool has_loop = sends_ || variant_.any_verb(consumes_recv);
    rings_ =
        measures_validated_batches(settings_) || !has_loop ? built{} : build(drawer_->draw_rings());
    use(rings_);
  }

  /// The next loop posts requests that share no memory. See `request_drawer::draw_batch`.
  void use_batch(std::uint64_t earlier, std::uint64_t count,
                 std::optional<std::uint8_t> only_class) {
    batch_ = build(drawer_.value().draw_batch(earlier, count, only_class));
    use(batch_);
  }

  void use_rings() { use(rings_); }

  /// Request `i` of the QP with this ordinal, in the latest batch.
  [[nodiscard]] drawn_request in_batch(std::size_t ordinal, std::uint64_t i) const {
    return batch_.drawn[(ordinal * (batch_.drawn.size() / qps_.size())) + i];
  }

  /// Both sides call this before each loop. A loop starts on a new block of classes, and beyond the
  /// addresses that the last counted loop has left in the NIC's caches.
  void begin_loop(std::uint64_t count_per_qp) {
    ++args_.seed;
    const std::span<const drawn_request> drawn = in_use_->drawn;
    const std::uint64_t length = drawn.size() / qps_.size();
    if (length == 0) return;
    const std::uint64_t start = in_use_ == &rings_ ? position_ % length : 0;
    const bool is_counted = count_per_qp < endless;
    if (is_counted) position_ += round_up(count_per_qp, drawer_.value().block_length());
    for (qp_context* const qp : qps_) {
      qp->next_request = {start, 0};
      if (!is_counted || !is_target_) continue;
      std::vector<std::uint64_t> by_class(args_.classes.size());
      count_classes(drawn.subspan(qp->ordinal * length, length), start, count_per_qp, by_class);
      qp->expected_receives = 0;
      for (std::size_t i = 0; i < by_class.size(); ++i)
        qp->expected_receives += consumes_recv(args_.classes[i].verb) ? by_class[i] : 0;
    }
  }

 private:
  struct built {
    std::vector<drawn_request> drawn;
    std::vector<request> requests;
    std::vector<request> arrivals;  ///< Only in a write ping-pong.
  };

  [[nodiscard]] std::size_t receive_queue_sharers() const {
    return settings_.shared_receives ? qps_.size() / settings_.threads : 1;
  }

  [[nodiscard]] std::uint32_t key_at(std::span<const std::uint32_t> keys,
                                     std::uint64_t offset) const {
    return keys.empty() ? 0 : keys[offset / working_set_.region_bytes()];
  }

  [[nodiscard]] request outgoing(drawn_request drawn) const {
    const class_shape& shape = args_.classes[drawn.class_index()];
    const ibv_qp_ex* const extended = qps_.front()->qp_ex;
    const std::uint64_t offset = drawn.offset;
    return {.local = {memory_.source.address + offset, shape.size,
                      key_at(memory_.source.lkeys, offset)},
            .remote_address = memory_.remote.address + offset,
            .rkey = key_at(memory_.remote.rkeys, offset),
            .opcode = opcode_of(shape.verb),
            .begin = extended != nullptr ? begin_wr_of(shape.verb, *extended) : nullptr,
            .class_id = request_id::with(request_id::class_index, drawn.class_index())};
  }

  [[nodiscard]] request incoming(std::uint64_t offset, std::uint32_t size) const {
    return {.local = {memory_.target.address + offset, size, key_at(memory_.target.lkeys, offset)},
            .rkey = key_at(memory_.target.rkeys, offset)};
  }

  [[nodiscard]] built build(std::vector<drawn_request> drawn) const {
    built made{std::move(drawn), {}, {}};
    if (!sends_) return made;
    made.requests.reserve(made.drawn.size());
    for (const drawn_request each : made.drawn) {
      made.requests.push_back(outgoing(each));
      if (is_target_ && variant_.test == test_kind::latency && variant_.verb == verb_kind::write)
        made.arrivals.push_back(incoming(each.offset, args_.classes.front().size));
    }
    return made;
  }

  void use(const built& rings) {
    in_use_ = &rings;
    const std::size_t length = rings.drawn.size() / qps_.size();
    for (qp_context* const qp : qps_) {
      if (!rings.requests.empty())
        qp->requests = std::span(rings.requests).subspan(qp->ordinal * length, length);
      if (!rings.arrivals.empty())
        qp->arrivals = std::span(rings.arrivals).subspan(qp->ordinal * length, length);
    }
  }

  /// Each receive queue walks through its own share of the cells, as through a pool of buffers. An
  /// SRQ takes its buffers from the first of its QPs.
  void lay_out_receives() {
    const std::size_t sharers = receive_queue_sharers();
    const std::uint64_t share = working_set_.cells_per_qp() * sharers;
    const std::uint64_t length = buffers_per_receive_queue();
    receives_.reserve(length * qps_.size() / sharers);
    for (std::uint64_t queue = 0; queue < qps_.size() / sharers; ++queue) {
      for (std::uint64_t i = 0; i < length; ++i) {
        const std::uint64_t cell = (queue * share) + (i * share / length);
        receives_.push_back(
            incoming(working_set_.cells().offset_of(cell) + working_set_.headroom(), 0));
      }
    }
    for (qp_context* const qp : qps_)
      qp->arrivals = std::span(receives_).subspan(qp->ordinal / sharers * length, length);
  }

  variant_id variant_;
  const settings& settings_;
  working_set working_set_;
  memory_map memory_;
  bool sends_;
  bool is_target_;
  std::vector<qp_context*> qps_;
  request_args args_;
  std::optional<request_drawer> drawer_;
  built rings_;
  built batch_;
  const built* in_use_ = &rings_;
  std::vector<request> receives_;
  std::uint64_t position_ = 0;  ///< Where in the rings the next loop starts.
};

}  // namespace verbench::detail
