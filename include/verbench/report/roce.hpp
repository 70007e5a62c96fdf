#pragma once
// Says in words what a run's counters show of a RoCE fabric.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/options.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/measure/roce.hpp>
#include <verbench/measure/roles.hpp>

namespace verbench::report {

struct roce_explanation {
  /// A line for each thing that needs attention: pauses, congestion, or an unexpected priority.
  std::vector<std::string> findings;
  /// One line for the rest. Empty if there is no rest, or if neither end has any of the counters.
  std::string summary;
};

}  // namespace verbench::report

namespace verbench::detail {

class roce_explainer {
 public:
  explicit roce_explainer(const result& run)
      : run_(run), ends_{roce_figures_of(run, role::client), roce_figures_of(run, role::server)} {}

  report::roce_explanation explain() && {
    explain_priority();
    explain_pauses();
    explain_congestion();
    if (calm_.empty() && findings_.empty()) return {};
    calm_.insert(calm_.end(), unknown_.begin(), unknown_.end());
    return {std::move(findings_), fmt::format("{}", fmt::join(calm_, "; "))};
  }

 private:
  static constexpr std::array sides{role::client, role::server};

  [[nodiscard]] const roce_figures& at(role side) const {
    return ends_.at(side == role::client ? 0 : 1);
  }

  /// Both ends of a loopback run read the same counters, which cannot tell the two apart.
  [[nodiscard]] bool has_one_port() const {
    return run_.exchange == "in_process" && run_.local.device == run_.peer.device &&
           run_.local.device_port == run_.peer.device_port;
  }

  [[nodiscard]] std::span<const role> ports() const {
    return std::span(sides).first(has_one_port() ? 1 : 2);
  }

  [[nodiscard]] std::string who(role side) const {
    return has_one_port() ? "this host" : fmt::format("the {}", name(side));
  }

  static std::string counted(std::uint64_t count, std::string_view thing) {
    return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
  }

  /// Says that there were no `events`, but only for the ends that count them.
  void note_none(std::string_view events, bool client_counts, bool server_counts) {
    if (client_counts && server_counts) {
      calm_.push_back(fmt::format("no {} at either end", events));
    } else if (client_counts || server_counts) {
      calm_.push_back(fmt::format("no {} at the {}, and the {} reported no counters for them",
                                  events, client_counts ? "client" : "server",
                                  client_counts ? "server" : "client"));
    } else {
      unknown_.push_back(fmt::format("neither end reported counters for {}", events));
    }
  }

  /// Empty unless the sender's class or SL suggests another priority than the one that was seen.
  [[nodiscard]] std::optional<std::string> surprise_in(role sender, std::uint32_t seen) const {
    const std::optional<std::uint32_t> level =
        sender == run_.side ? run_.settings.service_level : std::nullopt;
    if (const std::optional<std::uint32_t> byte = end_of(run_, sender).traffic_class) {
      const std::uint64_t dscp = dscp_of_traffic_class(*byte);
      const std::uint64_t usual = dscp / 8;  // Each port's default map.
      if (seen == usual) return std::nullopt;
      return fmt::format("DSCP {} usually selects priority {}; {}", dscp, usual,
                         level == seen ? "the port seems to follow the SL"
                                       : "a port may map it differently or trust the VLAN tag, or "
                                         "the host may replace the class");
    }
    if (level.value_or(0) == 0 || *level % 8 == seen) return std::nullopt;
    return fmt::format(
        "the SL is {}; an SL selects the priority only on a VLAN, if the port does not trust DSCP",
        *level);
  }

  void explain_priority() {
    std::vector<std::pair<role, std::uint32_t>> expected;
    for (const role sender : sides) {
      const std::optional<std::uint32_t> sent = at(sender).sent_priority;
      const std::optional<std::uint32_t> received = at(other(sender)).received_priority;
      if (!sent && !received) continue;
      const std::uint32_t seen = sent ? *sent : *received;
      if (const auto surprise = surprise_in(sender, seen)) {
        findings_.push_back(
            fmt::format("priority {} carried {}'s data, though {}", seen, who(sender), *surprise));
      } else if (received.value_or(seen) == seen) {
        expected.emplace_back(sender, seen);
      }
      if (received.value_or(seen) == seen) continue;
      findings_.push_back(fmt::format(
          "{}'s data left on priority {} and arrived on priority {}, so a switch changes its "
          "class, or the two ports map it differently",
          who(sender), seen, *received));
    }
    findings_.erase(std::ranges::unique(findings_).begin(), findings_.end());
    const bool all_alike =
        findings_.empty() && !expected.empty() && expected.front().second == expected.back().second;
    if (all_alike) {
      calm_.push_back(fmt::format("priority {} carried the traffic", expected.front().second));
      return;
    }
    for (const auto& [sender, priority] : expected)
      calm_.push_back(fmt::format("priority {} carried {}'s data", priority, who(sender)));
    if (findings_.empty() && expected.empty())
      unknown_.emplace_back("the counters do not show which priority carried the traffic");
  }

  static bool was_paused(const std::optional<pause_figures>& pauses) {
    // A pause that began before the run, or that one frame renews, has only a duration.
    return pauses && (pauses->frames != 0 || pauses->duration_us.value_or(0) != 0);
  }

  static std::string describe(const pause_figures& pauses) {
    std::string text;
    if (const std::uint64_t us = pauses.duration_us.value_or(0); us != 0)
      text = fmt::format(" for {:.3f} ms", static_cast<double>(us) / 1000);
    if (!pauses.priorities.empty()) {
      text += fmt::format(" on {} {}", pauses.priorities.size() == 1 ? "priority" : "priorities",
                          fmt::join(pauses.priorities, ", "));
    }
    return fmt::format("{} ({})", text, counted(pauses.frames, "pause frame"));
  }

  void explain_pauses() {
    const std::size_t earlier = findings_.size();
    for (const role side : ports()) {
      if (const auto& pauses = at(side).paused_by_network; was_paused(pauses)) {
        findings_.push_back(fmt::format(
            "the network paused {}{}: a switch or the receiver could not take its traffic",
            who(side), describe(*pauses)));
      }
      if (const auto& pauses = at(side).paused_network; was_paused(pauses)) {
        findings_.push_back(
            fmt::format("{} paused the network{}: it could not take the traffic as fast as it came",
                        who(side), describe(*pauses)));
      }
    }
    const auto counts = [&](role side) {
      return at(side).paused_by_network && at(side).paused_network;
    };
    if (findings_.size() == earlier)
      note_none("pauses", counts(role::client), counts(role::server));
  }

  /// What the two ends did about congestion on the way from `sender`. Empty if there was none.
  [[nodiscard]] std::optional<std::string> congestion_from(role sender) const {
    const roce_figures& source = at(sender);
    const roce_figures& sink = at(other(sender));
    std::vector<std::string> facts;
    const auto add = [&](role side, std::string_view did, std::optional<std::uint64_t> count,
                         std::string_view thing) {
      if (count > 0U)
        facts.push_back(fmt::format("{} {} {}", who(side), did, counted(*count, thing)));
    };
    add(other(sender), "received", sink.ecn_marked_packets, "ECN-marked packet");
    add(other(sender), "sent", sink.cnps_sent, "CNP");
    add(sender, "slowed down for", source.cnps_handled, "CNP");
    add(sender, "ignored", source.cnps_ignored, "CNP");
    if (facts.empty()) return std::nullopt;
    return fmt::format("{}: {}", verdict_on(sender), fmt::join(facts, ", "));
  }

  [[nodiscard]] std::string verdict_on(role sender) const {
    const roce_figures& source = at(sender);
    if (source.cnps_ignored > 0U) {
      return fmt::format("congestion control is off on {}{}", who(sender),
                         source.cnps_handled > 0U ? " for some of its traffic" : "");
    }
    if (source.cnps_handled > 0U) return "congestion control reacted";
    if (at(other(sender)).cnps_sent == 0U)
      return fmt::format("congestion control did not react, as {} sent no CNP", who(other(sender)));
    if (source.cnps_handled)
      return fmt::format("congestion control did not react, as {} handled no CNP", who(sender));
    return fmt::format("there was congestion, and {} reported no counters for its reaction",
                       who(sender));
  }

  void explain_congestion() {
    const std::size_t earlier = findings_.size();
    for (const role sender : ports()) {
      if (auto line = congestion_from(sender)) findings_.push_back(std::move(*line));
    }
    const auto counts = [&](role side) {
      return at(side).ecn_marked_packets && at(side).cnps_handled;
    };
    if (findings_.size() == earlier)
      note_none("ECN marks or CNPs", counts(role::client), counts(role::server));
  }

  const result& run_;
  std::array<roce_figures, 2> ends_;
  std::vector<std::string> findings_;
  std::vector<std::string> calm_;
  std::vector<std::string> unknown_;  ///< Worth saying only beside something that is known.
};

}  // namespace verbench::detail

namespace verbench::report {

/// Empty unless the run was over RoCE.
inline roce_explanation explain_roce(const result& run) {
  if (!is_over_roce(run)) return {};
  return detail::roce_explainer(run).explain();
}

}  // namespace verbench::report
