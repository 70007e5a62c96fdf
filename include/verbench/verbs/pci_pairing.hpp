#pragma once
// Pairs NICs with GPUs by their places in the PCI tree. The rule is the same in both directions.

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <verbench/verbs/pci_function.hpp>
#include <verbench/verbs/pci_path.hpp>

namespace verbench::detail {

/// Less is nearer. Within one class, a shared switch that is further from the root is nearer.
using nearness = std::pair<pci_distance, int>;

inline nearness nearness_of(const pci_function& a, const pci_function& b) {
  return {distance_between(a, b), -static_cast<int>(shared_levels(a, b))};
}

inline nearness least_nearness(const pci_function& from, std::span<const pci_function> others) {
  nearness least{pci_distance::unknown, 0};
  for (const pci_function& each : others) least = std::min(least, nearness_of(from, each));
  return least;
}

/// The part of `tied`, which are all equally near `self`, that falls to `self`. Its rivals are the
/// functions of its model that are as near to all of them, and have none nearer. In the order of
/// their addresses, rival k of n gets the k-th n-th of `tied`, rounded outwards.
inline std::vector<std::string> share_of(const pci_function& self,
                                         std::span<const pci_function> siblings,
                                         std::span<const pci_function> tied,
                                         std::span<const pci_function> others) {
  const nearness near = nearness_of(self, tied.front());
  const auto addresses_in_order = [](std::vector<std::string> addresses) {
    std::ranges::sort(addresses);
    addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
    return addresses;
  };
  std::vector<std::string> rivals{self.address()};
  for (const pci_function& sibling : siblings) {
    const auto is_as_near = [&](const pci_function& each) {
      return nearness_of(sibling, each) == near;
    };
    if (sibling.model == self.model && std::ranges::all_of(tied, is_as_near) &&
        least_nearness(sibling, others) == near)
      rivals.push_back(sibling.address());
  }
  rivals = addresses_in_order(rivals);
  std::vector<std::string> all;
  for (const pci_function& each : tied) all.push_back(each.address());
  all = addresses_in_order(all);

  const auto k = std::ranges::find(rivals, self.address()) - rivals.begin();
  const auto n = std::ssize(rivals);
  return {all.begin() + (k * std::ssize(all) / n),
          all.begin() + ((((k + 1) * std::ssize(all)) + n - 1) / n)};
}

/// The addresses of the functions in `usable` that `self` should work with: its share of the
/// nearest ones of each model. Empty if no distance is known. `siblings` and `others` are all of
/// the host's functions on the side of `self` and on the other side. Counting those too keeps the
/// pairs the same when a port is down or a GPU is hidden from this process.
inline std::vector<std::string> partners_of(const pci_function& self,
                                            std::span<const pci_function> siblings,
                                            std::span<const pci_function> usable,
                                            std::span<const pci_function> others) {
  const nearness least = least_nearness(self, usable);
  if (least.first == pci_distance::unknown) return {};
  std::vector<std::string> partners;
  std::vector<std::string> models;
  for (const pci_function& first : usable) {
    if (nearness_of(self, first) != least || std::ranges::count(models, first.model) != 0) continue;
    models.push_back(first.model);
    const auto usable_share_in = [&](std::span<const pci_function> functions) {
      std::vector<pci_function> tied{first};
      for (const pci_function& each : functions) {
        if (each.model == first.model && nearness_of(self, each) == least) tied.push_back(each);
      }
      // Leave to others what is nearer to them, unless that leaves nothing.
      const auto is_taken = [&](const pci_function& each) {
        return least_nearness(each, siblings) < least;
      };
      if (!std::ranges::all_of(tied, is_taken)) std::erase_if(tied, is_taken);
      std::vector<std::string> share = share_of(self, siblings, tied, others);
      std::erase_if(share, [&](const std::string& address) {
        return std::ranges::count(usable, address, &pci_function::address) == 0;
      });
      return share;
    };
    std::vector<std::string> share = usable_share_in(others);
    if (share.empty()) share = usable_share_in(usable);
    partners.insert(partners.end(), share.begin(), share.end());
  }
  return partners;
}

}  // namespace verbench::detail
