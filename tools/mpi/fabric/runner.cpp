#include "mpi/fabric/runner.hpp"

#include <algorithm>
#include <set>

namespace verbench::tools::mpi::fabric {

std::vector<flow> flows_at(std::span<const std::size_t> indices, std::span<const flow> flows) {
  std::vector<flow> chosen(indices.size());
  std::ranges::transform(indices, chosen.begin(), [&](std::size_t index) { return flows[index]; });
  return chosen;
}

runner::runner(std::span<const member> members, const layout& places, std::uint32_t cores_per_end,
               measure_function measure)
    : members_(members), places_(places), measure_(std::move(measure)) {
  std::vector<std::set<std::uint32_t>> usable(places.hosts());
  for (rank each = 0; each < members.size(); ++each)
    usable[places.host_of(each)].insert(members[each].cores.begin(), members[each].cores.end());
  for (const std::set<std::uint32_t>& on_host : usable)
    ends_on_host_.push_back(static_cast<std::uint32_t>(on_host.size()) / cores_per_end);
}

std::vector<std::vector<std::size_t>> runner::make_batches(std::span<const flow> flows,
                                                           cores use) const {
  struct load {
    std::vector<bool> port_is_taken;
    std::vector<std::uint16_t> ends_on_host;
  };
  std::vector<load> loads;
  std::vector<std::vector<std::size_t>> batches;
  const auto fits = [&](const load& used, rank end, std::uint32_t ends) {
    const std::uint32_t host = places_.host_of(end);
    const std::uint32_t running = used.ends_on_host[host];
    return !used.port_is_taken[places_.port_of(end)] &&
           (use == cores::shared || running == 0 || running + ends <= ends_on_host_[host]);
  };
  // Batches only fill up, so the search for a rank can resume where it last stopped.
  std::vector<std::size_t> first_with_room(places_.ranks());
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const rank from = flows[index].from;
    const rank to = flows[index].to;
    for (const rank end : {from, to}) {
      std::size_t& first = first_with_room[end];
      while (first < loads.size() && !fits(loads[first], end, 1)) ++first;
    }
    const std::uint32_t ends = places_.same_host(flows[index]) ? 2 : 1;
    std::size_t batch = std::max(first_with_room[from], first_with_room[to]);
    while (batch < loads.size() &&
           !(fits(loads[batch], from, ends) && fits(loads[batch], to, ends)))
      ++batch;
    if (batch == loads.size()) {
      loads.push_back(
          {std::vector<bool>(places_.ports()), std::vector<std::uint16_t>(places_.hosts())});
      batches.emplace_back();
    }
    for (const rank end : {from, to}) {
      loads[batch].port_is_taken[places_.port_of(end)] = true;
      ++loads[batch].ends_on_host[places_.host_of(end)];
    }
    batches[batch].push_back(index);
  }
  return batches;
}

std::vector<run_result> runner::in_batches(std::span<const flow> flows) const {
  std::vector<run_result> results(flows.size());
  for (const std::vector<std::size_t>& batch : make_batches(flows)) {
    std::vector<run_result> measured = at_once(flows_at(batch, flows));
    for (std::size_t i = 0; i < batch.size(); ++i) results[batch[i]] = std::move(measured[i]);
  }
  return results;
}

}  // namespace verbench::tools::mpi::fabric
