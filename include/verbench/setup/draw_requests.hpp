#pragma once
// Draws the class and the address of each request from a seed. Both sides draw the same.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include <verbench/measure/seeded_random.hpp>
#include <verbench/setup/working_set.hpp>

namespace verbench::detail {

struct drawn_request {
  std::uint64_t offset : 56;  ///< In the working set, on both sides.
  std::uint64_t which : 8;

  [[nodiscard]] std::size_t class_index() const { return which; }
};

/// Gives the classes in blocks of at least 100, each of which has their exact proportions in a
/// random order.
class class_sequence {
 public:
  class_sequence(std::span<const request_class> mix, seeded_random random) : random_(random) {
    const std::vector<std::uint64_t> weights =
        mix.size() > 1 ? reduced_weights(mix) : std::vector<std::uint64_t>{1};
    do {
      for (std::size_t i = 0; i < weights.size(); ++i)
        block_.insert(block_.end(), weights[i], static_cast<std::uint8_t>(i));
    } while (weights.size() > 1 && block_.size() < 100);
  }

  [[nodiscard]] std::uint64_t block_length() const { return block_.size(); }
  [[nodiscard]] std::uint64_t count_in_block(std::size_t class_index) const {
    return static_cast<std::uint64_t>(std::ranges::count(block_, class_index));
  }

  /// One step of a Fisher-Yates shuffle. std::shuffle differs between standard libraries.
  std::uint8_t next() {
    if (taken_ == block_.size()) taken_ = 0;
    std::swap(block_[taken_], block_[taken_ + random_.below(block_.size() - taken_)]);
    return block_[taken_++];
  }

 private:
  seeded_random random_;
  std::vector<std::uint8_t> block_;
  std::size_t taken_ = 0;
};

/// Gives slot numbers below `slots`.
class slot_sequence {
 public:
  /// A sequential walk of fewer `draws` than slots takes longer steps, so that it spans them all.
  slot_sequence(access_pattern access, std::uint64_t slots, std::uint64_t regions,
                std::uint64_t draws, seeded_random random)
      : access_(access),
        slots_(slots),
        regions_(regions),
        draws_(std::min(draws, slots)),
        random_(random) {
    while (std::gcd(scatter_, slots_) != 1) ++scatter_;
  }

  std::uint64_t next() {
    if (access_ == access_pattern::random) return random_.below(slots_);
    if (access_ == access_pattern::zipf)
      return static_cast<std::uint64_t>(uint128{random_.zipf_rank(slots_)} * scatter_ % slots_);
    const std::uint64_t step = drawn_++ % draws_;
    const auto evenly_spaced = static_cast<std::uint64_t>(uint128{step} * slots_ / draws_);
    // A long step may be a multiple of the number of regions, and would then never leave one.
    const std::uint64_t in_turn = evenly_spaced - (evenly_spaced % regions_) + (step % regions_);
    return in_turn < slots_ ? in_turn : evenly_spaced;
  }

  void skip(std::uint64_t draws) { drawn_ += draws; }

 private:
  access_pattern access_;
  std::uint64_t slots_;
  std::uint64_t regions_;
  std::uint64_t draws_;
  seeded_random random_;
  std::uint64_t drawn_ = 0;
  /// Keeps popular slots from being neighbours, as a hash table does. It permutes the slots.
  std::uint64_t scatter_ = slots_ * 618 / 1000;
};

/// The rings of all QPs have about this many requests, unless the working set has more pages.
inline constexpr std::uint64_t usual_most_requests = 1 << 20;
inline constexpr std::uint64_t most_requests = 1 << 24;

/// The requests of one row. `shapes` are its classes, and may end with a probe's.
class request_drawer {
 public:
  request_drawer(variant_id variant, const settings& settings, std::uint32_t size)
      : settings_(settings),
        memory_(variant, settings),
        shapes_(shapes_of(variant, settings, size)),
        access_(settings.access.value_or(access_pattern::sequential)),
        seed_(settings.seed.value_or(0)),
        qps_(settings.loaded_queue_pairs()),
        // Each thread of a write ping-pong polls and clears the memory that it is written to.
        parts_(is_ping_pong(variant) && variant.verb == verb_kind::write ? settings.threads : 1) {
    if (settings.probe) shapes_.pop_back();
  }

  [[nodiscard]] std::uint64_t block_length() const { return classes(0).block_length(); }

  /// Long enough for each class to visit each of its slots, if that takes at most
  /// `usual_most_requests`, and otherwise to reach most pages. It is a whole number of blocks.
  [[nodiscard]] std::uint64_t ring_length() const {
    const class_sequence order = classes(0);
    const bool is_sequential = access_ == access_pattern::sequential;
    std::uint64_t wanted = is_sequential ? 1 : 1 << 16;
    std::uint64_t pages = 0;
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      const std::uint64_t slots = memory_.slots_for(shapes_[i]).count();
      const std::uint64_t blocks = (slots + order.count_in_block(i) - 1) / order.count_in_block(i);
      wanted = std::max(wanted, blocks * order.block_length() * (is_sequential ? 1 : 8));
      pages = std::max(pages, std::min(slots, memory_.bytes() / settings_.cycle_bytes));
    }
    wanted = std::min(wanted, std::clamp(2 * pages, usual_most_requests, most_requests));
    return round_up((wanted + qps_ - 1) / qps_, order.block_length());
  }

  /// The rings of all QPs, one after another.
  [[nodiscard]] std::vector<drawn_request> draw_rings() const {
    const std::uint64_t per_part = ring_length() * qps_ / parts_;
    class_sequence order = classes(0);
    std::vector<drawn_request> drawn;
    drawn.reserve(per_part * parts_);
    for (std::uint64_t part = 0; part < parts_; ++part) {
      std::vector<slot_grid> grids;
      std::vector<slot_sequence> slots;
      for (std::size_t i = 0; i < shapes_.size(); ++i) {
        grids.push_back(memory_.slots_for(shapes_[i]));
        slots.emplace_back(access_, grids.back().count() / parts_, memory_.regions(),
                           per_part / order.block_length() * order.count_in_block(i),
                           seeded_random(seed_, 1 + (part * max_classes) + i));
      }
      while (drawn.size() < per_part * (part + 1)) {
        const std::uint8_t which = order.next();
        const std::uint64_t slot = (grids[which].count() / parts_ * part) + slots[which].next();
        drawn.push_back(request_at(grids[which].offset_of(slot), which));
      }
    }
    return drawn;
  }

  /// `count` requests for each QP, no two of which share memory: a request whose cell is taken gets
  /// the next free one. All QPs have the same order of classes. `earlier` such requests came before
  /// on each QP, and `count` is at most `working_set::cells_per_qp`.
  [[nodiscard]] std::vector<drawn_request> draw_batch(
      std::uint64_t earlier, std::uint64_t count, std::optional<std::uint8_t> only_class) const {
    class_sequence order = classes(~(earlier / block_length()));
    for (std::uint64_t i = 0; i < earlier % block_length(); ++i) order.next();
    const std::uint64_t cells = memory_.usable_cells();
    slot_sequence wanted(access_, cells, memory_.regions(), cells, seeded_random(~seed_, earlier));
    wanted.skip(earlier * qps_);
    std::unordered_set<std::uint64_t> taken;
    std::vector<drawn_request> drawn(count * qps_);
    for (std::uint64_t i = 0; i < count; ++i) {
      if ((earlier + i) % block_length() == 0) order = classes(~((earlier + i) / block_length()));
      const std::uint8_t which = only_class.value_or(order.next());
      for (std::uint64_t qp = 0; qp < qps_; ++qp) {
        std::uint64_t cell = wanted.next();
        while (!taken.insert(cell).second) cell = (cell + 1) % cells;
        drawn[(qp * count) + i] =
            request_at(memory_.cells().offset_of(memory_.first_request_cell() + cell), which);
      }
    }
    return drawn;
  }

  static drawn_request request_at(std::uint64_t offset, std::uint8_t which) {
    return {offset & ((std::uint64_t{1} << 56) - 1), which};
  }

 private:
  [[nodiscard]] class_sequence classes(std::uint64_t stream) const {
    return {settings_.mix, seeded_random(seed_, stream)};
  }

  const settings& settings_;
  working_set memory_;
  std::vector<class_shape> shapes_;
  access_pattern access_;
  std::uint64_t seed_;
  std::uint64_t qps_;
  std::uint64_t parts_;
};

}  // namespace verbench::detail
