#include "mpi/fabric/pairs_file.hpp"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

/// Which field of a line holds what.
struct pair_columns {
  std::size_t from = 0;
  std::size_t to = 1;
  std::size_t distance = 2;  ///< Beyond the fields if there is none.
  std::size_t count = 3;

  /// Only the distance may be left out, and only if it comes last.
  [[nodiscard]] std::size_t least() const { return distance + 1 == count ? count - 1 : count; }
};

/// Empty if the line is no heading.
std::optional<pair_columns> columns_in_heading(const text_file::line& line) {
  const auto place_of = [&](std::initializer_list<std::string_view> names) {
    const auto found = std::ranges::find_first_of(line.words, names, {}, lower_case);
    return static_cast<std::size_t>(found - line.words.begin());
  };
  const pair_columns found{place_of({"from", "client", "source", "src"}),
                           place_of({"to", "server", "destination", "dst"}), place_of({"distance"}),
                           line.words.size()};
  if (std::max(found.from, found.to) == found.count) return std::nullopt;
  // The field after the two ends is a distance, whatever the heading calls it.
  if (found.count <= 3 && std::max(found.from, found.to) == 1)
    return pair_columns{found.from, found.to};
  return found;
}

/// Finds the ranks that the ends of a line stand for.
class rank_finder {
 public:
  rank_finder(const text_file& file, std::span<const member> members)
      : file_(file), members_(members), hosts_(host_names(members)), ranks_on_(members.size()) {
    for (rank each = 0; each < members.size(); ++each)
      ranks_on_[*hosts_.find(members[each].identity.name)].push_back(each);
  }

  /// If either end is a whole host with several NICs, only NICs on the same rail are paired.
  [[nodiscard]] std::vector<flow> pairs(std::size_t line, const std::string& from,
                                        const std::string& to) const {
    const std::vector<rank> senders = ranks_of(line, from);
    const std::vector<rank> receivers = ranks_of(line, to);
    const bool needs_same_rail = senders.size() > 1 || receivers.size() > 1;
    std::vector<flow> found;
    for (const rank a : senders) {
      for (const rank b : receivers) {
        if (a != b && (!needs_same_rail || members_[a].rail == members_[b].rail))
          found.push_back({std::min(a, b), std::max(a, b)});
      }
    }
    if (!found.empty()) return found;
    file_.reject(line, fmt::format("{} and {} {}", quoted_word(from), quoted_word(to),
                                   senders == receivers ? "are the same" : "share no rail"));
  }

 private:
  /// The first rank on each port that `end` names.
  [[nodiscard]] std::vector<rank> ranks_of(std::size_t line, const std::string& end) const {
    const std::size_t colon = end.find(':');
    const std::string host = end.substr(0, colon);
    const std::optional<std::size_t> place = hosts_.find(host);
    if (!place) return {numbered_rank(line, end, host)};

    const std::string nic = colon == std::string::npos ? "" : end.substr(colon + 1);
    std::vector<rank> found;
    std::set<std::uint32_t> rails;
    for (const rank each : ranks_on_[*place]) {
      const verbench::host& self = members_[each].identity;
      // A rank that has no device fails the scan anyway, and might have been the one meant.
      const bool is_meant = nic.empty() || self.device.empty() || nic == self.device ||
                            nic == fmt::format("{}:{}", self.device, self.device_port);
      if (is_meant && rails.insert(members_[each].rail).second) found.push_back(each);
    }
    if (!found.empty()) return found;
    file_.reject(line, fmt::format("no rank on {} uses {}", quoted_word(host), quoted_word(nic)),
                 "start a rank for each NIC, and name the NICs with -d");
  }

  [[nodiscard]] rank numbered_rank(std::size_t line, const std::string& end,
                                   const std::string& host) const {
    if (end.size() > 9 || end.find_first_not_of("0123456789") != std::string::npos) {
      file_.reject(line, fmt::format("the job has no rank on the host {}", quoted_word(host)),
                   fmt::format("use names such as {}", quoted_word(members_[0].identity.name)));
    }
    const auto number = static_cast<rank>(std::stoul(end));
    if (number < members_.size()) return number;
    file_.reject(line, fmt::format("there is no rank {} among {}", number, members_.size()));
  }

  const text_file& file_;
  std::span<const member> members_;
  host_index hosts_;
  std::vector<std::vector<rank>> ranks_on_;  ///< By the first rank of the host.
};

}  // namespace

pairs_file::pairs_file(text_file file) : file_(std::move(file)) {
  std::set<std::string> distances;
  pair_columns columns;
  for (const text_file::line& line : file_.lines(",;")) {
    if (entries_.empty() && line.words[0] == "sep=") continue;  // Excel's name for the separator.
    if (const auto named = entries_.empty() ? columns_in_heading(line) : std::nullopt) {
      columns = *named;
      continue;
    }
    const std::size_t fields = line.words.size();
    if (fields < columns.least() || fields > columns.count) {
      file_.reject(line.number,
                   fmt::format("it has {} field{}, not {}", fields, fields == 1 ? "" : "s",
                               fmt::join(std::set{columns.least(), columns.count}, " or ")),
                   "write two ends and an optional distance, as in: gpu01 gpu33 spine");
    }
    const std::string distance =
        columns.distance < fields ? legible(lower_case(line.words[columns.distance]), 64) : "";
    if (distances.insert(distance); distances.size() > max_named_distances)
      file_.reject(line.number, fmt::format("there are over {} distances", max_named_distances));
    add_entries(line.number, line.words[columns.from], line.words[columns.to], distance);
  }
  if (entries_.empty()) file_.reject(0, "it lists no pair", "write lines such as: gpu01 gpu33");
}

void pairs_file::add_entries(std::size_t line, std::string_view from_list, std::string_view to_list,
                             const std::string& distance) {
  const std::vector<std::string> from = file_.expand(line, from_list);
  const std::vector<std::string> to = file_.expand(line, to_list);
  if (from.size() != to.size()) {
    file_.reject(line,
                 fmt::format("the two lists differ in length: {} and {}", from.size(), to.size()));
  }
  for (std::size_t i = 0; i < from.size(); ++i)
    entries_.push_back({line, from[i], to[i], distance});
}

std::vector<listed_pair> pairs_file::pairs_of(std::span<const member> members) const {
  const rank_finder finder(file_, members);
  std::vector<listed_pair> pairs;
  std::map<flow, const entry*> listed_by;
  for (const entry& each : entries_) {
    for (const flow pair : finder.pairs(each.line, each.from, each.to)) {
      const auto [earlier, is_new] = listed_by.emplace(pair, &each);
      if (is_new) pairs.push_back({pair, each.distance});
      if (earlier->second->distance == each.distance) continue;
      file_.reject(each.line,
                   fmt::format("line {} gives this pair another distance", earlier->second->line));
    }
    if (2 * pairs.size() > max_flows)
      file_.reject(each.line, fmt::format("the pairs are over the limit of {} runs", max_flows));
  }
  return pairs;
}

}  // namespace verbench::tools::mpi::fabric
