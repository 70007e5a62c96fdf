#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "remote/multiplexed_connection.hpp"
#include "tune/order.hpp"

namespace verbench::tools::tuning {

using run_server = std::function<void(std::unique_ptr<detail::channel>)>;

/// Serves runs until the client is done, and counts them. The client hears why a run fails, and
/// decides whether that matters. `may_go_on` ends the series by throwing.
std::size_t serve_series(series& runs, const run_server& serve_run,
                         const std::function<void()>& may_go_on);

/// Waits for one client, and serves its runs until it is done.
void be_far_side(order given);

}  // namespace verbench::tools::tuning
