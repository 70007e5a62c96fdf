#include "serve/client_slot.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "bench/catalogue.hpp"
#include "bench/run_benchmark.hpp"
#include "common/output.hpp"
#include "remote/busy.hpp"
#include "tune/server.hpp"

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

seat::seat(const terms& allowed) : allowed_(allowed), variants_(variants_of(catalogue)) {}

std::optional<error> seat::objection() const {
  // A client that has had its result may be back before its last run's memory is freed here.
  const std::chrono::milliseconds time_to_clear{last_row_done_ ? 5000 : 300};
  if (!service_.valid() || service_.wait_for(time_to_clear) == std::future_status::ready)
    return std::nullopt;
  return error(failure::run_failed,
               fmt::format("{} with {}, begun {:.0f} s ago", busy_server, activity_,
                           seconds_since(taken_at_)),
               "try again later");
}

void seat::give_to(detail::pending_client client) {
  activity_ = activity_of(client);
  last_row_done_ = false;
  taken_at_ = std::chrono::steady_clock::now();
  service_ = std::async(std::launch::async, [this, guest = std::move(client)]() mutable {
    try {
      attend(std::move(guest));
      say(program_name, fmt::format("{}: done in {:.1f} s", activity_, seconds_since(taken_at_)));
    } catch (const std::exception& problem) {
      say(program_name, fmt::format("{}: {}", activity_, detail::as_error(problem).what()));
    }
  });
}

void seat::attend(detail::pending_client client) {
  const options& own = allowed_.own;
  const std::chrono::seconds limit(own.time_limit_s.value_or(0));
  const deadline last_moment = taken_at_ + limit;
  if (client.request.purpose != request_kind::series_of_runs)
    return serve_run(std::move(client), last_moment);

  tuning::series runs({std::move(client.link), std::move(client.parser)}, role::server, own);
  tuning::serve_series(
      runs,
      [&](std::unique_ptr<detail::channel> link) {
        serve_run(detail::read_request(std::move(link), own), last_moment);
        last_row_done_ = false;
      },
      [&] {
        if (!detail::expired(last_moment)) return;
        throw_failure(fmt::format("the search has reached its time limit of {} s", limit.count()),
                      "lower --budget, or raise the server's --max-duration");
      });
}

void seat::serve_run(detail::pending_client client, deadline last_moment) {
  options& wanted = client.request.wanted;
  try {
    allowed_.vet(wanted);
  } catch (const error& problem) {
    tell_and_part(std::move(client), problem);
    throw;
  }
  options own = allowed_.own;
  own.on_notice = {};  // The client has the same ones.
  own.on_row = [this](const result& so_far, const row& /*done*/) {
    const settings& chosen = so_far.settings;
    last_row_done_ = !chosen.endless && so_far.rows.size() == chosen.sizes.size() * chosen.rounds;
  };
  const auto left = std::chrono::ceil<std::chrono::seconds>(last_moment - detail::steady_now());
  own.time_limit_s = std::max<std::int64_t>(left.count(), 1);
  // A write to a client that has stopped reading waits for this long.
  if (wanted.timeout_s) wanted.timeout_s = std::min(wanted.timeout_s, own.time_limit_s);
  result run;
  serve_one_run(std::move(client), own, variants_, run);
}

}  // namespace verbench::tools::serving
