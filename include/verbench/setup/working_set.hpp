#pragma once
// The memory that a run with rings of requests spreads its messages over. All QPs and threads share
// it, and both sides work out the same one from the client's options.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/check_requests.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/requests/request.hpp>
#include <verbench/os/pages.hpp>

namespace verbench::detail {

inline std::uint32_t mean_size(std::span<const request_class> mix) {
  double bytes = 0;
  double weights = 0;
  for (const request_class& each : mix) {
    bytes += static_cast<double>(each.size) * each.weight;
    weights += each.weight;
  }
  return static_cast<std::uint32_t>(std::lround(bytes / weights));
}

/// The classes of a row: those of the mix and its probe, or the variant's verb at `size`.
inline std::vector<class_shape> shapes_of(variant_id variant, const settings& settings,
                                          std::uint32_t size) {
  std::vector<class_shape> shapes;
  for (const request_class& each : variant.is_mix()
                                       ? classes_with_probe(settings)
                                       : std::vector{request_class{variant.verb, size}}) {
    const bool is_probe = variant.is_mix() && shapes.size() == settings.mix.size();
    shapes.push_back(
        {.verb = each.verb,
         .size = each.size,
         .sges = is_atomic(each.verb) || is_probe ? 1 : settings.sges.value_or(1),
         .is_inline = !is_read_or_atomic(each.verb) && each.size <= settings.inline_size});
  }
  return shapes;
}

/// Equal slots in a working set. Slot N is in region N modulo the number of regions, so a walk
/// through the slots visits the MRs in turn.
struct slot_grid {
  std::uint64_t region_bytes = 0;
  std::uint64_t regions = 1;
  std::uint64_t stride = 0;

  [[nodiscard]] std::uint64_t count() const { return region_bytes / stride * regions; }
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t slot) const {
    return (slot % regions * region_bytes) + (slot / regions * stride);
  }
};

/// A cell is a slot that fits any message of the run. Receives use cells, and so do validated
/// messages, no two of which may overlap.
class working_set {
 public:
  /// `settings` must have its sizes, classes and QPs. Without `working_set_bytes`, each QP adds a
  /// page, as in a plain test.
  working_set(variant_id variant, const settings& settings)
      : line_(settings.cache_line_bytes),
        headroom_(variant.transport().datagram() ? round_up(grh_bytes, line_) : 0),
        qps_(settings.loaded_queue_pairs()),
        keeps_receives_apart_(settings.data_validation && variant.any_verb(is_send) &&
                              !variant.every_verb(is_send)),
        least_cells_per_qp_(settings.data_validation ? 4 : 1) {
    cells_.regions = settings.regions.value_or(1);
    for (const std::uint32_t size : settings.sizes) {
      for (const class_shape& shape : shapes_of(variant, settings, size))
        cells_.stride = std::max(cells_.stride, stride_of(shape) + headroom_);
    }
    const std::uint64_t usual_bytes =
        settings.data_validation ? (1U << 20) / qps_ : settings.cycle_bytes;
    const std::uint64_t usual =
        bytes_for(std::max(least_cells_per_qp_, usual_bytes / cells_.stride));
    cells_.region_bytes =
        settings.working_set_bytes.value_or(usual) / cells_.regions / line_ * line_;
  }

  [[nodiscard]] std::uint64_t bytes() const { return cells_.region_bytes * cells_.regions; }
  [[nodiscard]] std::uint64_t region_bytes() const { return cells_.region_bytes; }
  [[nodiscard]] std::uint64_t regions() const { return cells_.regions; }
  [[nodiscard]] std::uint64_t least_bytes() const { return bytes_for(least_cells_per_qp_); }
  [[nodiscard]] std::uint64_t headroom() const { return headroom_; }

  [[nodiscard]] const slot_grid& cells() const { return cells_; }
  [[nodiscard]] slot_grid slots_for(const class_shape& shape) const {
    return {cells_.region_bytes, cells_.regions, stride_of(shape)};
  }

  /// Receives may use the cells below this count, and validated requests as many from
  /// `first_request_cell`.
  [[nodiscard]] std::uint64_t usable_cells() const {
    return cells_.count() / (keeps_receives_apart_ ? 2 : 1);
  }
  [[nodiscard]] std::uint64_t first_request_cell() const {
    return keeps_receives_apart_ ? usable_cells() : 0;
  }
  [[nodiscard]] std::uint64_t cells_per_qp() const { return usable_cells() / qps_; }

 private:
  [[nodiscard]] std::uint64_t stride_of(const class_shape& shape) const {
    return round_up(shape.extent(), line_);
  }

  [[nodiscard]] std::uint64_t bytes_for(std::uint64_t cells_per_qp) const {
    const std::uint64_t cells = cells_per_qp * qps_ * (keeps_receives_apart_ ? 2 : 1);
    return round_up(cells, cells_.regions) * cells_.stride;
  }

  std::uint64_t line_;
  std::uint64_t headroom_;  ///< Room for a GRH, at the start of each receive's cell.
  std::uint64_t qps_;
  bool keeps_receives_apart_;
  std::uint64_t least_cells_per_qp_;
  slot_grid cells_;
};

/// Copies the options that describe the requests. `settings.queue_pairs` must include the probes'.
inline void resolve_requests(variant_id variant, const options& opts, settings& settings) {
  if (why_rings(variant, opts).empty()) return;
  settings.sges = or_default(opts.sges, 1);
  settings.regions = or_default(opts.regions, 1);
  settings.access = opts.access.value_or(opts.working_set_bytes ? access_pattern::random
                                                                : access_pattern::sequential);
  settings.seed = opts.seed.value_or(1);
  settings.mix = opts.mix;
  settings.load_per_s = opts.load_per_s;
  settings.load_sweep = sweeps_load(opts);
  if (has_open_loop(opts)) settings.arrivals = opts.arrivals.value_or(arrival_process::poisson);
  settings.slo = opts.slo;
  settings.probe = opts.probe;
  if (opts.probe) {
    constexpr std::uint64_t light_bytes_per_s = 10 << 20;
    settings.probe_per_s = opts.probe_per_s.value_or(
        std::clamp<std::uint64_t>(light_bytes_per_s / opts.probe->size, 10, 2000));
    settings.probe_service_level = narrow(opts.probe_service_level);
    settings.probe_dscp = narrow(opts.probe_dscp);
  }

  settings.working_set_bytes = opts.working_set_bytes;
  const working_set memory(variant, settings);
  if (memory.bytes() < memory.least_bytes()) {
    throw_usage(
        fmt::format("`working_set_bytes` {} is too small: each of {} regions must hold a message "
                    "of {} bytes, and each of {} QPs needs room for {}",
                    opts.working_set_bytes.value_or(0), memory.regions(), memory.cells().stride,
                    settings.loaded_queue_pairs(),
                    settings.data_validation ? "a batch of `data_validation`" : "its own"),
        fmt::format("use at least {}", memory.least_bytes()));
  }
  settings.working_set_bytes = memory.bytes();
}

}  // namespace verbench::detail
