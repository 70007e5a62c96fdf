// Holds a port's settings and links to their expectations, or to its siblings.

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "check/judgement.hpp"
#include "check/speed.hpp"

namespace verbench::tools::check {
namespace {

/// What the siblings should all have. For a setting that is the commonest level, and of equally
/// common ones the best. A link never trains above its health, so for that it is the best level
/// that two ports share, however many are below it.
level usual_level(const std::vector<level>& found, trait_kind kind) {
  return std::ranges::max(found, {}, [&](const level& each) {
    const std::ptrdiff_t holders = std::ranges::count(found, each);
    return std::pair(kind == trait_kind::setting ? holders : std::min<std::ptrdiff_t>(holders, 2),
                     each);
  });
}

/// Adds the findings that need nothing to compare with.
bool is_bad_in_itself(judgement& host, const port_facts& port, const trait& property,
                      bool has_expectation) {
  if (property.key == "gid" && port.gid == gid_scope::none) {
    host.add(verdict::bad, property.key, port.id(), "the port has no usable GID", property.remedy);
    return true;
  }
  if (property.key != "pcie" || has_expectation || !port.pcie || !port.card_pcie ||
      port.pcie->gbps >= std::min(port.card_pcie->gbps, port.line_rate_gbps))
    return false;
  host.add(verdict::bad, property.key, port.id(),
           fmt::format("PCIe {} carries only {:.0f} of its {:g} Gb/s", port.pcie->shape,
                       port.pcie->gbps, port.rate_gbps),
           fmt::format("the card can do {}, so reseat it, or accept this slot with --pcie {}",
                       port.card_pcie->shape, property.of(port)->word));
  return true;
}

/// A link that may be made up is no fault, and only the loopback can show what the real one
/// carries.
void judge_doubtful_pcie(judgement& host, const observed_port& port, const pcie_facts& link,
                         const std::optional<level>& expected) {
  const double known_gbps = std::max(link.gbps, loopback_gbps(port).value_or(0));
  const bool is_unproven = expected && known_gbps < expected->rank;
  if (!is_unproven && link.gbps >= port.facts.line_rate_gbps) return;
  host.add(is_unproven ? verdict::unknown : verdict::ok, "pcie", port.facts.id(),
           fmt::format("PCIe shows as {}, which a hypervisor may have made up", link.shape),
           "expect a --loopback-rate, and no --pcie");
}

void compare_with_expectation(judgement& host, const port_facts& port, const trait& property,
                              const level& expected) {
  const std::optional<level> own = property.of(port);
  if (!own) {
    host.add(verdict::unknown, property.key, port.id(),
             fmt::format("{} unknown, but {} is expected", property.label, property.show(expected)),
             "see verbench info");
  } else if (property.kind == trait_kind::setting ? *own != expected : *own < expected) {
    host.add(verdict::bad, property.key, port.id(),
             fmt::format("{} {}, but {} is expected", property.label, property.show(*own),
                         property.show(expected)),
             property.remedy);
  }
}

void compare_with_siblings(judgement& host, const observed_port& port, const trait& property) {
  const std::optional<level> own = property.of(port.facts);
  if (!own) return;
  std::vector<level> all;
  for (const observed_port* each : siblings_of(port, host.seen, host.wanted))
    if (const std::optional<level> theirs = property.of(each->facts)) all.push_back(*theirs);
  const level usual = usual_level(all, property.kind);
  // One port with a better slot harms no job. One with a higher rate means that the rest are
  // slow.
  const bool may_be_better = property.kind == trait_kind::trained && property.key != "rate";
  if (*own == usual || (may_be_better && *own > usual)) return;
  host.add(verdict::bad, property.key, port.facts.id(),
           fmt::format("{} {}, but {} {}", property.label, property.show(*own),
                       all.size() == 2 ? "its sibling has" : "siblings have", property.show(usual)),
           fmt::format("{}, or list it in --mixed", property.remedy));
}

}  // namespace

void judge_traits(judgement& host, const observed_port& port) {
  for (const trait& property : traits()) {
    if (property.kind == trait_kind::measured) continue;
    const std::optional<level> expected = host.wanted.of(port.facts.id(), property);
    if (property.key == "pcie" && port.facts.pcie && has_doubtful_pcie(port, host.wanted)) {
      judge_doubtful_pcie(host, port, *port.facts.pcie, expected);
      continue;
    }
    if (is_bad_in_itself(host, port.facts, property, expected.has_value())) continue;
    if (expected) {
      compare_with_expectation(host, port.facts, property, *expected);
    } else {
      compare_with_siblings(host, port, property);
    }
  }
  if (port.facts.gid == gid_scope::link_local && !host.is_named(port.facts.id(), "gid")) {
    host.add(verdict::ok, "gid", port.facts.id(),
             "it has only link-local GIDs, which no router forwards", trait_named("gid").remedy);
  }
}

}  // namespace verbench::tools::check
