#include "rails/sum.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include <verbench/measure/roles.hpp>
#include <verbench/measure/statistics.hpp>

#include "rails/pairing.hpp"

namespace verbench::tools {
namespace {

void add_counters(std::span<const counter> part, std::vector<counter>& into) {
  for (const counter& each : part) {
    const auto same = std::ranges::find(into, each.name, &counter::name);
    (same != into.end() ? *same : into.emplace_back(counter{each.name})).increase += each.increase;
  }
}

/// Keeps what the NICs of a host usually share, and drops what only one of them can have.
host sum_of_ends(std::span<const nic_run> nics, host result::* end) {
  host sum = nics.front().run.*end;
  sum.device.clear();
  sum.line_rate_gbps = sum.pcie_gbps = sum.bond_member_gbps = 0;
  sum.pci_address = sum.pcie_bridge = sum.memory.pci_address = {};
  sum.numa_node = std::nullopt;
  sum.memory.ordinal = std::nullopt;
  sum.memory.path = {};
  sum.counters.clear();
  sum.steady_counters.clear();
  sum.stuck_counters.clear();
  for (const nic_run& nic : nics) {
    const host& part = nic.run.*end;
    sum.device += (sum.device.empty() ? "" : ",") + nic_name(part);
    sum.line_rate_gbps += part.line_rate_gbps_for(nic.run.settings.queue_pairs);
    sum.software = sum.software || part.software;
    sum.far_from_device = sum.far_from_device || part.far_from_device;
    add_counters(part.counters, sum.counters);
  }
  return sum;
}

/// One direction of one NIC, as its sender timed it.
struct sender_timeline {
  throughput timed;
  double delivered_share = 1;

  [[nodiscard]] std::uint64_t end_ns() const { return timed.start_ns + timed.duration_ns; }
};

struct time_span {
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
};

/// A timed row has traffic in its margins too, so it is measured where all the windows overlap. A
/// counted row is measured from the first start to the last end.
time_span span_of(std::span<const sender_timeline> parts, bool timed) {
  constexpr std::uint64_t latest = std::numeric_limits<std::uint64_t>::max();
  time_span all{latest, 0};
  time_span overlap{0, latest};
  for (const sender_timeline& part : parts) {
    all = {std::min(all.from_ns, part.timed.start_ns), std::max(all.to_ns, part.end_ns())};
    overlap = {std::max(overlap.from_ns, part.timed.start_ns),
               std::min(overlap.to_ns, part.end_ns())};
  }
  if (parts.empty()) return {};
  return timed && overlap.from_ns < overlap.to_ns ? overlap : all;
}

/// The sum of `parts` within `span`, in equal intervals that are about as long as the coarsest
/// part's. The peak is the best of these. With `only_delivered`, lost messages are left out.
throughput sum_within(std::span<const sender_timeline> parts, time_span span, bool only_delivered) {
  constexpr std::uint64_t shortest_ns = 1'000'000;  // As for the peak of one NIC.
  const std::uint64_t length_ns = span.to_ns - span.from_ns;
  std::uint64_t slices = std::clamp<std::uint64_t>(length_ns / shortest_ns, 1, 256);
  for (const sender_timeline& part : parts)
    slices = std::min<std::uint64_t>(slices, part.timed.intervals.size());
  throughput sum{span.from_ns, 0, 0, 0, {}};
  double messages_before = 0;
  for (std::uint64_t i = 1; length_ns >= slices && i <= slices; ++i) {
    const std::uint64_t until_ns = i == slices ? length_ns : length_ns / slices * i;
    double messages = 0;
    for (const sender_timeline& part : parts) {
      messages += detail::messages_between(part.timed, span.from_ns, span.from_ns + until_ns) *
                  (only_delivered ? part.delivered_share : 1);
    }
    const auto so_far = static_cast<std::uint64_t>(std::llround(messages));
    const interval next{until_ns - sum.duration_ns, so_far - sum.messages};
    sum.intervals.push_back(next);
    sum.duration_ns = until_ns;
    sum.messages = so_far;
    // Rounded counts would show a peak in steady traffic that has few messages in an interval.
    const double in_interval = messages - std::exchange(messages_before, messages);
    sum.peak_per_s =
        std::max(sum.peak_per_s, in_interval * 1e9 / static_cast<double>(next.duration_ns));
  }
  sum.peak_per_s = std::max(sum.peak_per_s, sum.average_per_s());
  return sum;
}

const traffic& traffic_from(role sender, const row& done) {
  static const traffic none;
  if (sender == role::client) return done.from_client;
  return done.from_server ? *done.from_server : none;
}

/// A validated row pauses for its checks, at other times on each NIC, and its timeline leaves the
/// pauses out. So its messages count over the whole of `elapsed_ns`.
std::vector<sender_timeline> timelines_from(role sender, std::span<const nic_run> nics,
                                            std::uint64_t elapsed_ns) {
  std::vector<sender_timeline> parts;
  for (const nic_run& nic : nics) {
    const traffic& flow = traffic_from(sender, nic.run.rows.back());
    if (!flow.at_sender || flow.at_sender->intervals.empty()) continue;
    const throughput with_pauses{0, elapsed_ns, flow.sent, 0, {{elapsed_ns, flow.sent}}};
    parts.push_back({nic.run.settings.data_validation ? with_pauses : *flow.at_sender,
                     detail::delivered_share(flow)});
  }
  return parts;
}

/// A count that one NIC lacks is unknown in the sum too.
template <class Number>
void add_if_known(std::optional<Number>& sum, const std::optional<Number>& part) {
  sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
}

traffic counts_from(role sender, std::span<const nic_run> nics) {
  traffic sum = traffic_from(sender, nics.front().run.rows.back());
  sum.at_sender = sum.at_receiver = std::nullopt;
  for (const nic_run& nic : nics.subspan(1)) {
    const traffic& part = traffic_from(sender, nic.run.rows.back());
    sum.warmup += part.warmup;
    sum.sent += part.sent;
    add_if_known(sum.delivered, part.delivered);
    add_if_known(sum.atomic_counter, part.atomic_counter);
    sum.intact_bytes = std::min(sum.intact_bytes, part.intact_bytes);
  }
  return sum;
}

void add_disturbance(std::optional<disturbance>& sum, const std::optional<disturbance>& part) {
  if (!sum || !part) return sum.reset();
  sum->elapsed_ns += part->elapsed_ns;
  sum->involuntary_switches += part->involuntary_switches;
  add_if_known(sum->run_queue_wait_ns, part->run_queue_wait_ns);
  sum->steal_ns = std::max(sum->steal_ns, part->steal_ns);
}

/// Everything but the traffic. The CPU time for a message is left to each NIC's own row.
row sum_of_costs(std::span<const nic_run> nics) {
  row sum = nics.front().run.rows.back();
  sum.cpu_per_message = {};
  for (const nic_run& nic : nics.subspan(1)) {
    const row& part = nic.run.rows.back();
    sum.iterations += part.iterations;
    sum.cpu_share += part.cpu_share;
    add_counters(part.counters, sum.counters);
    add_disturbance(sum.client_disturbance, part.client_disturbance);
    add_disturbance(sum.server_disturbance, part.server_disturbance);
  }
  return sum;
}

std::optional<double> share_of_line_rates(std::span<const nic_run> nics, double bytes_per_s) {
  double gbps = 0;
  for (const nic_run& nic : nics) {
    const double one_way = detail::line_rate_gbps_of(nic.run);
    if (one_way == 0) return std::nullopt;
    gbps += one_way * (nic.run.settings.bidirectional ? 2 : 1);
  }
  return bytes_per_s * 8 / 1e9 / gbps;
}

}  // namespace

void sum_hosts(std::span<const nic_run> nics, result& sum) {
  const result& first = nics.front().run;
  sum.variant = first.variant;
  sum.side = first.side;
  sum.exchange = first.exchange;
  sum.settings = first.settings;
  sum.settings.thread_cores.clear();
  sum.local = sum_of_ends(nics, &result::local);
  sum.peer = sum_of_ends(nics, &result::peer);
  sum.local_address = first.local_address;
  sum.peer_address = first.peer_address;
}

row sum_of_last_rows(std::span<const nic_run> nics, std::uint64_t elapsed_ns) {
  const result& first = nics.front().run;
  const std::vector<sender_timeline> forth = timelines_from(role::client, nics, elapsed_ns);
  const std::vector<sender_timeline> back = timelines_from(role::server, nics, elapsed_ns);
  std::vector<sender_timeline> both = forth;
  both.insert(both.end(), back.begin(), back.end());
  const time_span span = span_of(both, first.settings.duration_s != 0);

  row sum = sum_of_costs(nics);
  sum.from_client = counts_from(role::client, nics);
  if (!forth.empty()) sum.from_client.at_sender = sum_within(forth, span, false);
  if (sum.from_server) {
    sum.from_server = counts_from(role::server, nics);
    if (!back.empty()) sum.from_server->at_sender = sum_within(back, span, false);
  }
  const throughput delivered = sum_within(both, span, true);
  bandwidth_figures rate =
      detail::in_bytes({delivered.average_per_s(), delivered.peak_per_s}, sum.size);
  rate.share_of_line_rate = share_of_line_rates(nics, rate.bytes_per_s);
  sum.bandwidth = rate;
  return sum;
}

}  // namespace verbench::tools
