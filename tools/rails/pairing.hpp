#pragma once
// Pairs a client's NICs with a server's, over a control connection of its own.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/config/options.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/session/any_peer.hpp>
#include <verbench/verbs/device_list.hpp>

namespace verbench::tools {

using detail::names_many_devices;

/// How a server's error begins when another client has what this one needs. verbench suite waits
/// when it sees this text, so the text must stay the same in every release.
inline constexpr std::string_view busy_server = "the server is busy";

/// The value of --peer_device that asks for the NIC on the same rail.
inline constexpr std::string_view same_rail = "auto";

/// A port of this host, and its partner.
struct rail {
  host local;
  host peer;
};

/// "mlx5_0", or "mlx5_0:2" for a port other than the first.
std::string nic_name(const host& end);

/// Pairs the ports that `opts.device` names, or the best one if it is empty, with those of
/// `server`. With no server, each port is its own partner. Throws an error that names each port
/// which is down or has no partner.
std::vector<rail> pair_rails(const std::optional<std::string>& server, bool control_by_rdma_cm,
                             variant_id variant, const options& opts);

/// The server's side of `pair_rails`. Returns the client's choice. `check_count` gets the number of
/// rails, and the client reports what it throws.
std::vector<rail> answer_pairing(detail::pending_client&& client, const options& own,
                                 const std::function<void(std::size_t)>& check_count = {});

/// A client's options for a run on one rail.
options on_rail(options opts, const rail& ends);

}  // namespace verbench::tools
