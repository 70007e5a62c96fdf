#pragma once
// Tells which port of a server is on the same rail as each port of its client. It uses no device.

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <verbench/control/messages.hpp>

namespace verbench::tools {

/// A port in any state, with its addresses.
struct listed_port {
  detail::port_offer offer;
  std::string state;  ///< Such as "ACTIVE" or "DOWN".

  [[nodiscard]] const host& identity() const { return offer.identity; }
  [[nodiscard]] bool active() const { return state == "ACTIVE"; }
  static void fields(auto& m, auto visit) { visit(m.offer, m.state); }
};

/// Gives each port at most one partner, on the same kind of network. A port's state never counts,
/// and its rate only as a last resort, so that a bad port keeps its partner and gets named.
class rail_matching {
 public:
  /// Whether a read from a client's port to a server's port gets an answer.
  using probe = std::function<bool(std::size_t client, std::size_t server)>;

  /// Matches by subnet, then by PCI address or order, and then by name. Both lists must outlive
  /// this object.
  rail_matching(std::span<const listed_port> client, std::span<const listed_port> server);

  [[nodiscard]] std::optional<std::size_t> partner_of_client(std::size_t client) const;
  [[nodiscard]] std::optional<std::size_t> partner_of_server(std::size_t server) const;

  /// Whether the two ports are alone in sharing a subnet, or the user has paired them.
  [[nodiscard]] bool is_certain(std::size_t client) const { return certain_[client]; }

  /// The user's own choice.
  void force(std::size_t client, std::size_t server);

  /// If an active port cannot reach its partner, or has none, gives it a port that it can reach.
  /// That port is taken only from a partner that cannot reach it. Returns whether it found one.
  bool correct_by_probing(std::size_t client, const probe& reaches);

 private:
  using indices = std::vector<std::size_t>;
  using port_test = std::function<bool(const host&)>;

  void match_by_subnet();
  void match_by_pci_address();
  /// Of the unmatched ports that pass `is_wanted`, if both hosts have as many.
  void match_in_order(const port_test& is_wanted);
  void match_by_name();
  [[nodiscard]] bool can_match(std::size_t client, std::size_t server) const;

  std::span<const listed_port> client_;
  std::span<const listed_port> server_;
  std::vector<std::optional<std::size_t>> partners_;  ///< For each port of the client.
  std::vector<bool> certain_;
};

}  // namespace verbench::tools
