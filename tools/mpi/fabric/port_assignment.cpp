#include "mpi/fabric/port_assignment.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace verbench::tools::mpi::fabric {
namespace {

using port_key = std::pair<std::string, std::uint32_t>;

std::string label_of(const port_info& port) {
  return fmt::format("{} port {}", port.device, port.number);
}

bool is_same_port(const port_info& one, const port_info& other) {
  return one.device == other.device && one.number == other.number;
}

/// How many rails, from `least` to `most`, a host with this many ranks was probably meant to have.
std::size_t rails_for(std::size_t ranks, std::size_t least, std::size_t most) {
  for (std::size_t count = most; count >= least && count != 0; --count) {
    if (ranks % count == 0) return count;
  }
  return std::clamp(ranks, least, most);
}

struct host_ports {
  std::string name;
  std::vector<rank> ranks;
  std::vector<port_info> ports{};  ///< All that any of its ranks sees.
  std::vector<port_info> rails{};
};

class port_planner {
 public:
  port_planner(std::span<const std::string> names, std::span<const port_list> lists,
               port_rules rules)
      : lists_(lists), rules_(rules) {
    std::map<std::string, std::size_t> numbers;
    for (rank each = 0; each < names.size(); ++each) {
      const auto [number, is_new] = numbers.emplace(names[each], hosts_.size());
      if (is_new) hosts_.push_back({names[each], {}});
      add_rank(hosts_[number->second], each);
    }
    plan_.ranks.resize(names.size());
  }

  port_plan run() && {
    for (host_ports& each : hosts_) {
      if (!rules_.are_listed) sort_by_pci(each.ports);
      for (const port_info& port : each.ports) note_speed(port);
    }
    choose_rails();
    for (const host_ports& each : hosts_) {
      for (std::size_t index = 0; index < each.ranks.size(); ++index)
        plan_.ranks[each.ranks[index]] = assignment_of(each, index);
      judge_ports(each);
    }
    if (!left_out_.empty()) {
      plan_.notices.push_back(fmt::format(
          "{} {} slower than the tested ports or on another network, and not tested; to choose the "
          "ports yourself, use -d or --unused",
          fmt::join(left_out_, ", "), left_out_.size() == 1 ? "is" : "are"));
    }
    if (!idle_.empty()) {
      plan_.notices.push_back(fmt::format(
          "{}{} {} no rank and {} not tested; start one rank for each port",
          fmt::join(std::span(idle_).first(std::min(idle_.size(), max_named)), ", "),
          idle_.size() > max_named ? fmt::format(" and {} more", idle_.size() - max_named) : "",
          idle_.size() == 1 ? "has" : "have", idle_.size() == 1 ? "is" : "are"));
    }
    return std::move(plan_);
  }

 private:
  void add_rank(host_ports& own, rank one) {
    own.ranks.push_back(one);
    if (!lists_[one].problem.empty()) return;
    for (const port_info& port : lists_[one].ports) {
      const auto is_it = [&](const port_info& known) { return is_same_port(known, port); };
      if (std::ranges::none_of(own.ports, is_it)) own.ports.push_back(port);
    }
  }

  /// Names can differ from host to host. Ports that are on no bus keep their order.
  static void sort_by_pci(std::vector<port_info>& ports) {
    std::multimap<std::string, port_info> sorted;
    for (port_info& port : ports) sorted.emplace(port.pci_address, std::move(port));
    ports.clear();
    for (auto& [address, port] : sorted) ports.push_back(std::move(port));
  }

  /// What is the same for a rail on every host. A NIC that vanishes shifts the names of the others.
  [[nodiscard]] port_key key_of(const port_info& port) const {
    return {rules_.are_listed || port.pci_address.empty() ? port.device : port.pci_address,
            port.number};
  }

  void note_speed(const port_info& port) {
    if (port.is_usable() && (fastest_ == nullptr || port.gbps > fastest_->gbps)) fastest_ = &port;
  }

  /// The port that a host's rails must be like: the job's fastest, if the host has its like.
  [[nodiscard]] const port_info* model_for(const host_ports& own) const {
    const port_info* best = nullptr;
    for (const port_info& port : own.ports) {
      if (fastest_ != nullptr && port.network == fastest_->network && port.model == fastest_->model)
        return fastest_;
      if (port.is_usable() && (best == nullptr || port.gbps > best->gbps)) best = &port;
    }
    return best;
  }

  [[nodiscard]] bool is_full(const port_info& port, const port_info& model) const {
    return port.is_usable() &&
           (rules_.are_listed || (port.network == model.network && port.gbps == model.gbps));
  }

  [[nodiscard]] std::set<port_key> full_ports(const host_ports& own) const {
    std::set<port_key> keys;
    const port_info* const model = model_for(own);
    for (const port_info& port : own.ports) {
      if (model != nullptr && is_full(port, *model)) keys.insert(key_of(port));
    }
    return keys;
  }

  /// The host with the most ports at full rate sets the rails for all hosts that are built like it.
  void choose_rails() {
    for (const host_ports& each : hosts_) full_somewhere_.merge(full_ports(each));
    const host_ports& fullest = *std::ranges::max_element(
        hosts_, {}, [&](const host_ports& each) { return full_ports(each).size(); });
    const std::vector<port_info> usual = own_rails(fullest, fullest.ranks.size());
    std::set<port_key> usual_keys;
    for (const port_info& port : usual) usual_keys.insert(key_of(port));

    for (host_ports& each : hosts_) {
      const auto is_usual = [&](const port_info& port) {
        return usual_keys.contains(key_of(port));
      };
      const bool is_alike = std::ranges::includes(usual_keys, full_ports(each)) &&
                            std::ranges::any_of(each.ports, is_usual);
      each.rails = is_alike ? rails_like(usual, each) : own_rails(each, usual.size());
      // Where PCI addresses differ from host to host, only the count shows that a NIC is gone.
      if (!each.rails.empty() && each.rails.size() < std::min(usual.size(), each.ranks.size()))
        each.rails.resize(usual.size(), {.device = "", .is_missing = true});
      for (const port_info& port : each.rails) note_best_of_model(port);
    }
  }

  [[nodiscard]] std::vector<port_info> rails_like(std::vector<port_info> usual,
                                                  const host_ports& own) const {
    for (port_info& rail : usual) {
      const auto found = std::ranges::find(own.ports, key_of(rail),
                                           [&](const port_info& port) { return key_of(port); });
      if (found != own.ports.end()) {
        rail = *found;
      } else {
        rail = {rail.device, rail.number, rail.pci_address};
        rail.is_missing = true;
      }
    }
    return usual;
  }

  /// A host's rails are its ports at full rate, and those that have it on another host. A port of
  /// the same model that is slow or down on every host may be a storage NIC, or have no cable. It
  /// is a rail only if the host has `wanted` ranks for it.
  [[nodiscard]] std::vector<port_info> own_rails(const host_ports& own, std::size_t wanted) const {
    const port_info* const model = model_for(own);
    if (model == nullptr) return {};
    std::set<std::size_t> chosen;
    std::set<std::tuple<bool, double, std::size_t>> doubtful;  // Down first, then the fastest.
    for (std::size_t index = 0; index < own.ports.size(); ++index) {
      const port_info& port = own.ports[index];
      if (!rules_.are_listed && port.network != model->network) continue;
      if (is_full(port, *model) || full_somewhere_.contains(key_of(port))) {
        chosen.insert(index);
      } else if (!port.lacks_ip && (rules_.are_listed || port.model == model->model)) {
        doubtful.emplace(port.is_usable(), -port.gbps, index);
      }
    }
    const std::size_t count = rails_for(wanted, chosen.size(), chosen.size() + doubtful.size());
    for (const auto& [is_usable, slowness, index] : doubtful) {
      if (chosen.size() < count) chosen.insert(index);
    }
    std::vector<port_info> rails;
    rails.reserve(chosen.size());
    for (const std::size_t index : chosen) rails.push_back(own.ports[index]);
    return rails;
  }

  [[nodiscard]] assignment assignment_of(const host_ports& own, std::size_t index) const {
    const port_list& seen = lists_[own.ranks[index]];
    const auto count = static_cast<std::uint32_t>(std::max<std::size_t>(own.rails.size(), 1));
    auto rail = static_cast<std::uint32_t>(index % count);
    if (!seen.problem.empty()) return {"", 0, rail, seen.problem};

    // A launcher may confine each rank to some of the NICs.
    const auto is_hidden = [&](const port_info& port) {
      const auto is_it = [&](const port_info& each) { return is_same_port(each, port); };
      return !port.is_missing && std::ranges::none_of(seen.ports, is_it);
    };
    if (is_hidden(own.rails[rail])) {
      const auto other = std::ranges::find_if_not(own.rails, is_hidden);
      if (other == own.rails.end()) return {"", 0, rail, "it sees none of the tested ports"};
      rail = static_cast<std::uint32_t>(other - own.rails.begin());
    }
    const port_info& port = own.rails[rail];
    assignment made{port.device, port.number, rail};
    if (!port.is_usable()) made.problem = "its port " + trouble_of(port);
    if (rules_.needs_equal_shares && index >= count && index >= own.ranks.size() / count * count) {
      made.problem = fmt::format("its host has {} ranks but {} ports, so a NIC may be missing",
                                 own.ranks.size(), count);
    }
    return made;
  }

  void note_best_of_model(const port_info& port) {
    if (!port.is_usable()) return;
    port_info& best = best_of_model_[{port.network, port.model}];
    best.gbps = std::max(best.gbps, port.gbps);
    best.pcie_gbps = std::max(best.pcie_gbps, port.pcie_gbps);
  }

  /// What is wrong with a rail's port. Empty if nothing is.
  [[nodiscard]] std::string trouble_of(const port_info& port) const {
    if (port.is_missing)
      return port.pci_address.empty() ? "is missing" : "is missing from " + port.pci_address;
    if (!port.down_state.empty()) return "is " + port.down_state;
    if (port.lacks_ip) return "has no IP address, which rdma_cm needs";
    const port_info& best = best_of_model_.at({port.network, port.model});
    if (port.gbps < best.gbps) {
      return fmt::format("trained at {:.4g} Gb/s, where other ports of its model have {:.4g}",
                         port.gbps, best.gbps);
    }
    if (port.pcie_gbps == 0 || port.pcie_gbps >= std::min(port.gbps, 0.75 * best.pcie_gbps))
      return {};
    return fmt::format("has a PCIe link of {:.4g} Gb/s, where other ports of its model have {:.4g}",
                       port.pcie_gbps, best.pcie_gbps);
  }

  void judge_ports(const host_ports& own) {
    for (std::uint32_t rail = 0; rail < own.rails.size(); ++rail) {
      std::vector<rank> ranks = own.ranks;
      std::erase_if(ranks, [&](rank each) { return plan_.ranks[each].rail != rail; });
      if (ranks.empty() && trouble_of(own.rails[rail]).empty()) add_idle(own, own.rails[rail]);
      add_fault(own, own.rails[rail], std::move(ranks));
    }
    for (const port_info& port : own.ports) {
      const auto is_it = [&](const port_info& rail) {
        return is_same_port(rail, port) && rail.is_missing == port.is_missing;
      };
      if (std::ranges::any_of(own.rails, is_it)) continue;
      if (port.is_missing || !port.down_state.empty()) {
        add_fault(own, port, {});
      } else if (left_out_.size() < max_named) {
        left_out_.insert(label_of(port));
      }
    }
  }

  void add_idle(const host_ports& own, const port_info& port) {
    const std::string name = fmt::format("{} {}", own.name, label_of(port));
    if (!rules_.needs_equal_shares) return idle_.push_back(name);
    plan_.bad_ports.push_back(
        {.type = outlier::kind::port,
         .ranks = {},
         .subject = name,
         .detail = fmt::format("has no rank, and so was not tested; start {} ranks on each host, "
                               "or choose the ports with -d or --unused",
                               own.rails.size()),
         .is_dead = true,
         .on_its_host = own.ranks[0]});
  }

  void add_fault(const host_ports& own, const port_info& port, std::vector<rank> ranks) {
    std::string trouble = trouble_of(port);
    if (trouble.empty()) return;
    if (port.device.empty()) {
      trouble += ", since other hosts have more";
    } else if (!port.is_missing) {
      trouble +=
          fmt::format("; if it is unused on purpose, add --unused {}:{}", port.device, port.number);
    }
    const std::string name = port.device.empty() ? "a port of " + own.name
                                                 : fmt::format("{} {}", own.name, label_of(port));
    plan_.bad_ports.push_back({outlier::kind::port,
                               std::move(ranks),
                               {},
                               name,
                               trouble,
                               !port.is_usable(),
                               own.ranks[0]});
    if (outlier& added = plan_.bad_ports.back(); added.ranks.empty()) {
      added.device = port.device;
      added.device_port = port.number;
    }
  }

  static constexpr std::size_t max_named = 16;

  std::span<const port_list> lists_;
  port_rules rules_;
  std::vector<host_ports> hosts_;
  const port_info* fastest_ = nullptr;
  std::set<port_key> full_somewhere_;
  std::map<std::pair<std::string, std::uint64_t>, port_info> best_of_model_;
  std::set<std::string> left_out_;
  std::vector<std::string> idle_;  ///< The good rails that have no rank.
  port_plan plan_;
};

}  // namespace

port_plan assign_ports(std::span<const std::string> hosts, std::span<const port_list> lists,
                       port_rules rules) {
  return port_planner(hosts, lists, rules).run();
}

}  // namespace verbench::tools::mpi::fabric
