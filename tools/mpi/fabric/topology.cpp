#include "mpi/fabric/topology.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "common/nearest.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

/// Those after the first four say nothing about distance. `scontrol show topology` prints some.
constexpr auto topology_keys =
    std::to_array<std::string_view>({"SwitchName", "BlockName", "Nodes", "Switches", "LinkSpeed",
                                     "BlockSizes", "Level", "BlockIndex", "BlockSize"});

/// Joins the words again where there was a blank beside `=` or a comma.
std::vector<std::string> assignments_in(const text_file::line& line) {
  std::vector<std::string> joined;
  for (const std::string& word : line.words) {
    const bool is_awaited = !joined.empty() && word.find('=') == std::string::npos &&
                            (joined.back().ends_with('=') || joined.back().ends_with(','));
    if (is_awaited || (!joined.empty() && (word.starts_with('=') || word.starts_with(',')))) {
      joined.back() += word;
    } else {
      joined.push_back(word);
    }
  }
  return joined;
}

/// By the keys as `topology_keys` spells them.
std::map<std::string_view, std::string> values_in(const text_file& file,
                                                  const text_file::line& line) {
  std::map<std::string_view, std::string> values;
  for (const std::string& word : assignments_in(line)) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) {
      file.reject(line.number, fmt::format("{} is not KEY=VALUE", quoted_word(word)),
                  "write SwitchName=leaf1 Nodes=gpu[01-32], or save what scontrol show topology "
                  "prints, since Include and topology.yaml are not read");
    }
    const std::string typed = word.substr(0, equals);
    if (lower_case(typed) == "ringname")
      file.reject(line.number, "rings are not supported", "use SwitchName or BlockName lines");
    const auto* const key = std::ranges::find(topology_keys, lower_case(typed), lower_case);
    if (key == topology_keys.end()) {
      const std::vector<std::string> known(topology_keys.begin(), topology_keys.end());
      file.reject(line.number, fmt::format("the key {} is not known", quoted_word(typed)),
                  "the nearest is " + nearest(typed, known));
    }
    if (equals + 1 == word.size() && *key != "Nodes")
      file.reject(line.number, fmt::format("{} has no value", *key));
    if (!values.emplace(*key, word.substr(equals + 1)).second)
      file.reject(line.number, fmt::format("{} is given twice", *key));
  }
  return values;
}

}  // namespace

topology::topology(text_file file) : file_(std::move(file)) {
  for (const text_file::line& line : file_.lines()) add_line(line);
  if (switches_.empty())
    file_.reject(0, "it names no switch", "write lines such as SwitchName=leaf1 Nodes=gpu[01-32]");
  link_switches();
  reject_cycles();
}

void topology::add_line(const text_file::line& line) {
  // scontrol prints these for groups of the blocks that it has already listed.
  if (lower_case(line.words.front()).starts_with("aggregatedblock=")) return;
  std::map<std::string_view, std::string> values = values_in(file_, line);
  if (values.size() == 1 && values.contains("BlockSizes")) return;
  if (values.contains("SwitchName") == values.contains("BlockName"))
    file_.reject(line.number, "a line needs either SwitchName or BlockName");
  const std::string name = values[values.contains("BlockName") ? "BlockName" : "SwitchName"];
  if (values.contains("BlockName")) {
    has_blocks_ = true;
    // A block may be empty until dynamic nodes join it.
    if (!values.contains("Switches")) values.try_emplace("Nodes");
  }
  // scontrol prints the hosts below an upper switch too.
  if (values.contains("Level") && values.contains("Switches")) values.erase("Nodes");
  if (values.contains("Nodes") == values.contains("Switches")) {
    file_.reject(line.number, fmt::format("{} needs either Nodes or Switches{}", quoted_word(name),
                                          values.contains("Nodes") ? ", not both" : ""));
  }
  if (switches_.size() == max_switches)
    file_.reject(line.number, fmt::format("there are more than {} switches", max_switches));
  const auto number = static_cast<std::uint32_t>(switches_.size());
  if (const auto [earlier, is_new] = switch_named_.emplace(name, number); !is_new) {
    file_.reject(line.number, fmt::format("{} is already defined on line {}", quoted_word(name),
                                          switches_[earlier->second].line));
  }

  switches_.push_back({to_printable(name.substr(0, max_name_length)), line.number});
  if (values.contains("Switches")) {
    switches_.back().children = file_.expand(line.number, values["Switches"]);
    return;
  }
  if (values["Nodes"].empty()) return;
  for (const std::string& host : file_.expand(line.number, values["Nodes"]))
    switches_of_host_[lower_case(host)].insert(number);
}

void topology::link_switches() {
  for (std::uint32_t parent = 0; parent < switches_.size(); ++parent) {
    for (const std::string& child : switches_[parent].children) {
      const auto found = switch_named_.find(child);
      if (found == switch_named_.end()) {
        file_.reject(switches_[parent].line,
                     fmt::format("no line defines the switch {}", quoted_word(child)));
      }
      switches_[found->second].parents.push_back(parent);
    }
  }
}

/// Removes the switches from the bottom up. Any that is left is on a cycle, or above one.
void topology::reject_cycles() const {
  std::vector<std::size_t> children_left;
  std::vector<std::uint32_t> removable;
  for (const switch_entry& each : switches_) {
    if (each.children.empty())
      removable.push_back(static_cast<std::uint32_t>(children_left.size()));
    children_left.push_back(each.children.size());
  }
  for (std::size_t next = 0; next < removable.size(); ++next) {
    for (const std::uint32_t parent : switches_[removable[next]].parents) {
      if (--children_left[parent] == 0) removable.push_back(parent);
    }
  }
  if (removable.size() == switches_.size()) return;

  // Going down through the switches that are left must come back to one of them.
  const auto is_left = [&](const std::string& name) {
    return children_left[switch_named_.at(name)] != 0;
  };
  std::uint32_t at = 0;
  while (children_left[at] == 0) ++at;
  for (std::set<std::uint32_t> seen; seen.insert(at).second;)
    at = switch_named_.at(*std::ranges::find_if(switches_[at].children, is_left));
  file_.reject(switches_[at].line, fmt::format("the switches form a cycle: {} is below itself",
                                               quoted_word(switches_[at].name)));
}

leaf topology::leaf_from(const std::set<std::uint32_t>& own) const {
  leaf made;
  std::deque<std::uint32_t> reached(own.begin(), own.end());
  for (const std::uint32_t each : own) {
    made.name += (made.name.empty() ? "" : "+") + switches_[each].name;
    made.steps_to[each] = 0;
  }
  for (; !reached.empty(); reached.pop_front()) {
    const std::uint32_t steps = made.steps_to[reached.front()] + 1;
    for (const std::uint32_t parent : switches_[reached.front()].parents) {
      if (made.steps_to.emplace(parent, steps).second) reached.push_back(parent);
    }
  }
  return made;
}

switch_tree topology::tree_of(std::span<const std::string> hosts,
                              std::span<const std::string> node_names) const {
  std::vector<std::string> listed;
  listed.reserve(switches_of_host_.size());
  for (const auto& [name, switches] : switches_of_host_) listed.push_back(name);
  const host_index index(listed);

  switch_tree tree;
  tree.has_blocks = has_blocks_;
  for (const switch_entry& each : switches_) tree.switch_names.push_back(each.name);
  // A host may be below several leaves, as where the file has a leaf for each rail.
  std::map<std::set<std::uint32_t>, std::uint32_t> leaf_below;
  std::set<std::string> lacking;
  // A launcher may copy its own environment, and so its own node's name, to every host.
  std::map<std::string, std::set<std::string>> hosts_named;
  for (std::size_t each = 0; each < node_names.size(); ++each)
    hosts_named[node_names[each]].insert(hosts[each]);
  for (std::size_t each = 0; each < hosts.size(); ++each) {
    const std::string& host = hosts[each];
    std::optional<std::size_t> place;
    if (!node_names.empty() && hosts_named[node_names[each]].size() == 1)
      place = index.find(node_names[each]);
    if (!place) place = index.find(host);
    if (!place) {
      lacking.insert(host);
      continue;
    }
    const std::set<std::uint32_t>& own = switches_of_host_.at(listed[*place]);
    const auto [found, is_new] =
        leaf_below.emplace(own, static_cast<std::uint32_t>(tree.leaves.size()));
    if (is_new) tree.leaves.push_back(leaf_from(own));
    tree.leaf_of_host[host] = found->second;
  }
  if (lacking.empty()) return tree;
  file_.reject(
      0,
      fmt::format("no Nodes list has the job's host {}{}", quoted_word(*lacking.begin()),
                  lacking.size() > 1 ? fmt::format(", or {} more", lacking.size() - 1) : ""),
      "add every host under its Slurm NodeName or the name that hostname prints");
}

}  // namespace verbench::tools::mpi::fabric
