#include "serve/client_slot.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "bench/catalogue.hpp"
#include "common/output.hpp"
#include "remote/busy.hpp"
#include "remote/multiplexed_connection.hpp"

namespace verbench::tools::serving {
namespace {

using detail::message::request_kind;

double seconds_since(deadline then) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - then).count();
}

std::string activity_of(const detail::pending_client& client) {
  const variant_id variant = client.request.variant;
  const std::optional<ip_address> address = client.link->peer_address();
  const std::string who = address ? detail::to_text(*address) : "a client";
  if (client.request.purpose == request_kind::series_of_runs) return "verbench tune for " + who;
  return fmt::format("{} {} over {} for {}", name(variant.verb), name(variant.test),
                     name(variant.connection), who);
}

}  // namespace

client_slot::client_slot(const arguments& args) : args_(args), variants_(variants_of(catalogue)) {}

std::optional<error> client_slot::busy_reason() const {
  // A client that has its result may connect again before its run's memory has been freed here.
  const std::chrono::milliseconds teardown_time{last_row_done_ ? 5000 : 300};
  if (!thread_.valid() || thread_.wait_for(teardown_time) == std::future_status::ready)
    return std::nullopt;
  return error(failure::run_failed,
               fmt::format("{} with {}, begun {:.0f} s ago", busy_server, activity_,
                           seconds_since(started_at_)),
               "try again later");
}

void client_slot::start(detail::pending_client client) {
  activity_ = activity_of(client);
  last_row_done_ = false;
  started_at_ = std::chrono::steady_clock::now();
  thread_ = std::async(std::launch::async, [this, moved = std::move(client)]() mutable {
    try {
      serve_client(std::move(moved));
      say(program_name, fmt::format("{}: done in {:.1f} s", activity_, seconds_since(started_at_)));
    } catch (const std::exception& problem) {
      say(program_name, fmt::format("{}: {}", activity_, detail::as_error(problem).what()));
    }
  });
}

void client_slot::serve_client(detail::pending_client client) {
  const options& own = args_.own;
  const std::chrono::seconds limit(own.time_limit_s.value_or(0));
  const deadline end_time = started_at_ + limit;
  if (client.request.purpose != request_kind::series_of_runs)
    return serve_one(std::move(client), end_time);

  multiplexed_connection runs({std::move(client.link), std::move(client.parser)}, role::server,
                              own);
  runs.serve(
      [&](std::unique_ptr<detail::channel> link) {
        serve_one(detail::read_request(std::move(link), own), end_time);
        last_row_done_ = false;
      },
      [&] {
        if (!detail::expired(end_time)) return;
        throw_failure(fmt::format("the search has reached its time limit of {} s", limit.count()),
                      "lower --budget, or raise the server's --max-duration");
      });
}

void client_slot::serve_one(detail::pending_client client, deadline end_time) {
  options& wanted = client.request.wanted;
  try {
    args_.check_limits(wanted);
  } catch (const error& problem) {
    detail::refuse_request(std::move(client), problem);
    throw;
  }
  options own = args_.own;
  own.on_notice = {};  // The client prints the same notices.
  own.on_row = [this](const result& so_far, const row& /*done*/) {
    const settings& chosen = so_far.settings;
    last_row_done_ = !chosen.endless && so_far.rows.size() == chosen.sizes.size() * chosen.rounds;
  };
  const auto left = std::chrono::ceil<std::chrono::seconds>(end_time - detail::steady_now());
  own.time_limit_s = std::max<std::int64_t>(left.count(), 1);
  // The timeout also limits a write to a client that has stopped reading.
  if (wanted.timeout_s) wanted.timeout_s = std::min(wanted.timeout_s, own.time_limit_s);
  result run;
  serve_run(std::move(client), own, variants_, run);
}

}  // namespace verbench::tools::serving
