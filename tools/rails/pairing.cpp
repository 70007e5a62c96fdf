#include "rails/pairing.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/check_options.hpp>
#include <verbench/control/accept.hpp>
#include <verbench/setup/port_offer.hpp>
#include <verbench/setup/run_plan.hpp>

#include "rails/matching.hpp"

namespace verbench::tools {
namespace {

using detail::control_connection;

// The sides swap `port_list`, and then the client sends `pairing_step` until one is the last, which
// the server sends back if it has room. These kinds are above those of a run and a series of runs.

struct port_list {
  static constexpr std::uint8_t kind = 140;
  std::vector<listed_port> ports;
  static void fields(auto& m, auto visit) { visit(m.ports); }
};

/// Positions in the two lists.
struct port_pair {
  std::size_t client = 0;
  std::size_t server = 0;
  static void fields(auto& m, auto visit) { visit(m.client, m.server); }
};

/// Pairs to probe, or in the last step the pairs that the client will use.
struct pairing_step {
  static constexpr std::uint8_t kind = 141;
  std::vector<port_pair> pairs;
  bool last = false;
  static void fields(auto& m, auto visit) { visit(m.pairs, m.last); }
};

/// One side's ports, and what it knows of the other's.
class port_survey {
 public:
  port_survey(role side, std::vector<detail::port> ports, bool by_rdma_cm, const options& opts)
      : side_(side), ports_(std::move(ports)), by_rdma_cm_(by_rdma_cm), opts_(opts) {
    if (ports_.size() > detail::max_offered_ports) {
      throw_unsupported(fmt::format("the {} has {} ports, and at most {} can be paired", name(side),
                                    ports_.size(), detail::max_offered_ports));
    }
    const bool needs_ips = by_rdma_cm || std::ranges::any_of(ports_, &detail::port::iwarp);
    const auto ips = needs_ips ? detail::rdma_addresses() : std::vector<detail::rdma_address>{};
    for (const detail::port& each : ports_) {
      detail::port_offer offer = detail::offer_port(each, opts);
      offer.mtu = 256;  // A port that is down may report none, and a probe needs no more.
      offer.ends =
          by_rdma_cm || each.iwarp() ? detail::ip_ends(each, ips) : detail::gid_ends(each, opts);
      offer.ends.resize(std::min(offer.ends.size(), detail::max_offered_ends));
      own_.push_back({std::move(offer), std::string(each.state())});
    }
    peers_ = own_;
  }

  [[nodiscard]] const std::vector<listed_port>& of(role side) const {
    return side == side_ ? own_ : peers_;
  }

  void swap_lists(control_connection& peer) {
    peers_ = peer.swap_with_peer(port_list{own_}, "its ports").ports;
    detail::message::offer all{{}, detail::page_bytes(), detail::cache_line_bytes()};
    for (const listed_port& each : peers_) all.ports.push_back(each.offer);
    detail::check_offer(all);
  }

  [[nodiscard]] rail rail_of(port_pair pair) const {
    if (pair.client >= of(role::client).size() || pair.server >= of(role::server).size())
      detail::wire::malformed();
    const host& client = of(role::client)[pair.client].identity();
    const host& server = of(role::server)[pair.server].identity();
    return side_ == role::client ? rail{client, server} : rail{server, client};
  }

  /// Both sides call this together.
  bool probe(port_pair pair, control_connection& peer) const {
    const detail::port_offer& client = of(role::client)[pair.client].offer;
    const detail::port_offer& server = of(role::server)[pair.server].offer;
    const auto ends = detail::pair_ends(client, server);
    if (!ends || client.identity.efa) return ends.has_value();  // A probe needs RC.
    const detail::run_plan plan{
        .variant = {test_kind::latency, verb_kind::read, connection_kind::rc, by_rdma_cm_},
        .fixed = {},
        .setup = detail::entry::any_setup(connection_kind::rc),
        .side = side_,
        .opts = opts_,
        .device = ports_[side_ == role::client ? pair.client : pair.server],
        .route = {{pair.client, client, ends->first},
                  {pair.server, server, ends->second},
                  detail::page_bytes(),
                  detail::cache_line_bytes()}};
    return !detail::entry::probe(plan, peer);
  }

 private:
  role side_;
  std::vector<detail::port> ports_;
  bool by_rdma_cm_;
  const options& opts_;
  std::vector<listed_port> own_;
  std::vector<listed_port> peers_;  ///< Until `swap_lists`, the peer is this host.
};

/// The port of `ports` that a run with this name would use: an active one if there is any.
std::optional<std::size_t> port_named(std::span<const listed_port> ports,
                                      const detail::port_name& wanted) {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!wanted.matches(ports[i].identity().device, ports[i].identity().device_port)) continue;
    if (!found || (ports[i].active() && !ports[*found].active())) found = i;
  }
  return found;
}

/// The client's side. All ports of both hosts are matched, whichever of them are asked for, since
/// only the whole list shows a port's place in the order.
class rail_chooser {
 public:
  /// `peer` is null in a loopback run.
  rail_chooser(const port_survey& survey, control_connection* peer, const options& opts)
      : survey_(survey),
        client_(survey.of(role::client)),
        server_(survey.of(role::server)),
        peer_(peer),
        opts_(opts),
        matching_(client_, server_) {
    for (std::size_t i = 0; peer == nullptr && i < client_.size(); ++i) matching_.force(i, i);
  }

  std::vector<port_pair> choose() {
    const std::vector<std::size_t> wanted = wanted_ports();
    if (!opts_.peer_device.empty() && opts_.peer_device != same_rail) take_peer_devices(wanted);
    for (const std::size_t port : wanted) correct(port);
    check_ports(wanted);
    std::vector<port_pair> pairs;
    pairs.reserve(wanted.size());
    for (const std::size_t port : wanted)
      pairs.push_back({port, matching_.partner_of_client(port).value_or(0)});
    return pairs;
  }

 private:
  [[nodiscard]] bool has_wanted_number(const listed_port& port) const {
    return !opts_.device_port || opts_.device_port == port.identity().device_port;
  }

  std::vector<std::size_t> wanted_ports() {
    const detail::device_list list(opts_.device);
    std::vector<std::size_t> wanted;
    for (std::size_t i = 0; list.excludes && i < client_.size(); ++i) {
      const host& end = client_[i].identity();
      if (list.allows(end.device, end.device_port) && has_wanted_number(client_[i]))
        wanted.push_back(i);
    }
    for (detail::port_name named : list.excludes ? std::vector<detail::port_name>{} : list.names) {
      if (!named.number) named.number = detail::narrow(opts_.device_port);
      const std::optional<std::size_t> found = port_named(client_, named);
      if (!found)
        throw_usage(fmt::format("{} has no port {}", named.device, named.number.value_or(1)));
      wanted.push_back(*found);
    }
    if (opts_.device.empty()) return {best_of(wanted)};
    return wanted;
  }

  /// The fastest port that reaches the server.
  std::size_t best_of(std::vector<std::size_t> ports) {
    std::ranges::sort(ports, std::greater{}, [&](std::size_t i) {
      const listed_port& own = client_[i];
      const std::optional<std::size_t> partner = matching_.partner_of_client(i);
      const listed_port& far = partner ? server_[*partner] : own;
      return std::tuple(
          own.active() && far.active(), partner.has_value(),
          std::min(detail::speed_of(own.identity()), detail::speed_of(far.identity())),
          client_.size() - i);
    });
    const auto works = [&](std::size_t i) {
      correct(i);
      const std::optional<std::size_t> partner = matching_.partner_of_client(i);
      return partner && client_[i].active() && server_[*partner].active() &&
             (matching_.is_certain(i) || reaches(i, *partner));
    };
    const auto found = ports.size() > 1 ? std::ranges::find_if(ports, works) : ports.end();
    return found != ports.end() ? *found : ports.at(0);
  }

  void take_peer_devices(std::span<const std::size_t> wanted) {
    const detail::device_list list(opts_.peer_device);
    if (list.excludes || list.names.size() != wanted.size()) {
      throw_usage(fmt::format("`peer_device` must name one NIC for each of the {} of `device`",
                              wanted.size()),
                  "leave it out to pair the NICs by rail");
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::optional<std::size_t> found = port_named(server_, list.names[i]);
      if (!found) {
        throw_failure(fmt::format("the server has no port that matches `peer_device` {}",
                                  to_printable(list.names[i].device)),
                      "see verbench info there, and the server's `device`");
      }
      matching_.force(wanted[i], *found);
    }
  }

  bool reaches(std::size_t client, std::size_t server) {
    const auto [known, is_new] = probed_.try_emplace({client, server}, false);
    if (is_new && peer_ != nullptr && probed_.size() <= detail::max_probed_paths) {
      peer_->send(pairing_step{{{client, server}}});
      known->second = survey_.probe({client, server}, *peer_);
    }
    return known->second;
  }

  void correct(std::size_t port) {
    const std::optional<std::size_t> expected = matching_.partner_of_client(port);
    const bool changed = matching_.correct_by_probing(
        port, [this](std::size_t client, std::size_t server) { return reaches(client, server); });
    if (!changed || !expected) return;
    const std::size_t found = matching_.partner_of_client(port).value_or(0);
    detail::notify(opts_, fmt::format("{} cannot reach the server's {}, so it is paired with {}; "
                                      "see that the hosts are cabled alike",
                                      nic_name(client_[port].identity()),
                                      nic_name(server_[*expected].identity()),
                                      nic_name(server_[found].identity())));
  }

  /// Empty if the port and its partner are active.
  [[nodiscard]] std::string trouble_with(std::size_t port) const {
    const listed_port& own = client_[port];
    const std::string label = detail::label(own.identity());
    const std::optional<std::size_t> partner = matching_.partner_of_client(port);
    if (!own.active())
      return fmt::format("{}{} is {}", peer_ != nullptr ? "the client's " : "", label, own.state);
    if (!partner) return fmt::format("the server has no NIC on the rail of the client's {}", label);
    const listed_port& far = server_[*partner];
    if (far.active()) return {};
    return fmt::format("the server's {}, on the rail of the client's {}, is {}",
                       detail::label(far.identity()), nic_name(own.identity()), far.state);
  }

  void check_ports(std::span<const std::size_t> wanted) const {
    std::vector<std::string> troubles;
    std::vector<std::string> usable;
    for (const std::size_t port : wanted) {
      std::string trouble = trouble_with(port);
      if (trouble.empty()) usable.push_back(nic_name(client_[port].identity()));
      if (!trouble.empty()) troubles.push_back(std::move(trouble));
    }
    // A NIC that has vanished from this host shows only by the partner that it leaves behind.
    const bool wants_all = !opts_.device.empty() && detail::device_list(opts_.device).excludes;
    for (std::size_t i = 0; wants_all && i < server_.size(); ++i) {
      if (matching_.partner_of_server(i) || !has_wanted_number(server_[i])) continue;
      troubles.push_back(fmt::format("the client has no NIC on the rail of the server's {}",
                                     detail::label(server_[i].identity())));
    }
    if (troubles.empty()) return;
    throw_failure(fmt::format("{}", fmt::join(troubles, ", and ")),
                  usable.empty() ? "see verbench info on both hosts"
                                 : fmt::format("if that is on purpose, use `device` {}",
                                               fmt::join(usable, ",")));
  }

  const port_survey& survey_;
  std::span<const listed_port> client_;
  std::span<const listed_port> server_;
  control_connection* peer_;
  const options& opts_;
  rail_matching matching_;
  std::map<std::pair<std::size_t, std::size_t>, bool> probed_;
};

std::vector<rail> rails_of(const port_survey& survey, std::span<const port_pair> pairs) {
  std::vector<rail> rails;
  rails.reserve(pairs.size());
  for (const port_pair& pair : pairs) rails.push_back(survey.rail_of(pair));
  return rails;
}

/// Runs one side's steps, and tells the peer how they ended.
std::vector<rail> and_close(control_connection& peer,
                            const std::function<std::vector<rail>()>& steps) {
  try {
    std::vector<rail> rails = steps();
    peer.close({}, nullptr);
    return rails;
  } catch (const error& problem) {
    peer.close({}, &problem);
    throw;
  }
}

/// An older verbench serve says that it is too old, and an older benchmark that it makes one run.
void swap_lists_as_client(port_survey& survey, control_connection& peer) try {
  survey.swap_lists(peer);
} catch (const error& refusal) {
  if (refusal.cause().find("too old") == std::string::npos &&
      refusal.cause().find("needs many runs") == std::string::npos)
    throw;
  throw_unsupported("the server's verbench is too old to pair NICs by rail",
                    "update it, or give `device` one NIC and leave `peer_device` out");
}

}  // namespace

std::string nic_name(const host& end) {
  return end.device_port == 1 ? end.device : fmt::format("{}:{}", end.device, end.device_port);
}

std::vector<rail> pair_rails(const std::optional<std::string>& server, bool control_by_rdma_cm,
                             variant_id variant, const options& opts) {
  detail::likeliest_port(opts.device, detail::narrow(opts.device_port));  // Checks the names.
  port_survey survey(role::client, detail::open_ports(""), variant.rdma_cm, opts);
  if (!server) return rails_of(survey, rail_chooser(survey, nullptr, opts).choose());

  auto link = detail::entry::open_control(*server, opts, control_by_rdma_cm);
  if (detail::swap_hellos(*link, opts)) {
    throw_usage("the server is stock perftest, which cannot pair NICs by rail",
                "start verbench there, or give `device` one NIC and leave `peer_device` out");
  }
  control_connection peer(std::move(link), {}, role::client, opts.stop);
  return and_close(peer, [&] {
    peer.send(detail::message::request{variant, opts, detail::message::request_kind::rails, {}});
    swap_lists_as_client(survey, peer);
    const std::vector<port_pair> pairs = rail_chooser(survey, &peer, opts).choose();
    peer.send(pairing_step{pairs, true});
    peer.expect<pairing_step>("its consent to the pairs");
    return rails_of(survey, pairs);
  });
}

std::vector<rail> answer_pairing(detail::pending_client&& client, const options& own,
                                 const std::function<void(std::size_t)>& check_count) {
  detail::pending_client asking = std::move(client);
  control_connection peer(std::move(asking.link), std::move(asking.parser), role::server, own.stop);
  if (own.time_limit_s) peer.end_after(std::chrono::seconds(*own.time_limit_s));
  return and_close(peer, [&] {
    // A probe must take the path of the runs.
    options opts = own;
    if (!opts.service_level) opts.service_level = asking.request.wanted.service_level;
    check_ranges({}, opts);
    std::vector<detail::port> ports = detail::open_ports(own.device);
    std::erase_if(ports, [&](const detail::port& each) {
      return own.device_port.value_or(each.number) != each.number;
    });
    port_survey survey(role::server, std::move(ports), asking.request.variant.rdma_cm, opts);
    survey.swap_lists(peer);
    for (std::size_t steps = 0; steps <= detail::max_probed_paths; ++steps) {
      const auto step = peer.expect<pairing_step>("its choice of ports");
      std::vector<rail> rails = rails_of(survey, step.pairs);
      if (rails.empty() || rails.size() > detail::max_offered_ports) break;
      if (step.last) {
        if (check_count) check_count(rails.size());
        peer.send(step);
        return rails;
      }
      survey.probe(step.pairs.front(), peer);
    }
    detail::wire::malformed();
  });
}

options on_rail(options opts, const rail& ends) {
  opts.device = ends.local.device;
  opts.device_port = ends.local.device_port;
  opts.peer_device = fmt::format("{}:{}", ends.peer.device, ends.peer.device_port);
  return opts;
}

}  // namespace verbench::tools
