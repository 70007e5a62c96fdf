#include "soak/nic_worker.hpp"

#include <algorithm>
#include <utility>

#include <verbench/verbs/counters.hpp>

#include "bench/catalogue.hpp"

namespace verbench::tools::soak {
namespace {

using results::soak_event_kind;

std::function<std::optional<counter_values>()> local_counters_of(const options& opts) {
  detail::counter_snapshot first(
      detail::likeliest_port(opts.device, detail::narrow(opts.device_port)));
  return [latest = std::move(first)]() mutable -> std::optional<counter_values> {
    try {
      latest = latest.renewed();
      return latest.values();
    } catch (const std::exception&) {
      return std::nullopt;  // A shortage of descriptors. The next reading covers this one too.
    }
  };
}

}  // namespace

nic_worker::nic_worker(benchmark_arguments args)
    : args_(std::move(args)),
      client_counters_(local_counters_of(args_.opts)),
      server_counters_([this]() -> std::optional<counter_values> {
        const std::scoped_lock lock(connection_mutex_);
        try {
          if (connection_ != nullptr) return connection_->read_server_counters();
        } catch (const std::exception& problem) {
          // This ends the load too, which must not go on unseen.
          std::exchange(connection_, nullptr)
              ->server.watch_device(
                  [why = detail::as_error(problem)] { return std::optional(why); });
        }
        return std::nullopt;
      }),
      thread_(detail::start_thread([this] { keep_loaded(); })) {}

std::optional<error> nic_worker::last_error() const {
  const std::scoped_lock lock(mutex_);
  return last_error_;
}

std::vector<nic_event> nic_worker::take_events() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(events_, {});
}

void nic_worker::finish() {
  finishing_ = true;
  if (!is_connected_) abandon();
}

void nic_worker::record(nic_event event) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(std::move(event));
}

void nic_worker::share_connection(const soak_connection* connection) {
  const std::scoped_lock lock(connection_mutex_);
  connection_ = connection;
  is_connected_ = connection != nullptr;
}

void nic_worker::load_over(const soak_connection& connection) {
  load_control control{meter_, finishing_, [this] {
                         const deadline now = detail::steady_now();
                         if (const auto since = std::exchange(down_since_, std::nullopt))
                           record({soak_event_kind::recovery, now, {}, now - *since});
                         has_begun_ = true;
                       }};
  share_connection(&connection);
  server_counters_.ask();
  try {
    run_load(connection, control);
  } catch (const std::exception& problem) {
    const bool is_corrupt = dynamic_cast<const corrupt_data*>(&problem) != nullptr;
    if (is_corrupt || (has_begun_ && !down_since_ && !abandon_.stop_requested())) {
      if (!down_since_) down_since_ = control.last_round_trip;
      record({is_corrupt ? soak_event_kind::corruption : soak_event_kind::outage, *down_since_,
              detail::as_error(problem).cause()});
    }
    share_connection(nullptr);
    throw;
  }
  share_connection(nullptr);
}

void nic_worker::keep_loaded() {
  constexpr std::chrono::milliseconds shortest_pause{50};
  constexpr std::chrono::milliseconds longest_pause{1000};
  client_counters_.ask();
  options& opts = args_.opts;
  opts.stop = abandon_.get_token();
  // Each attempt is short, because TCP waits ever longer between its own.
  opts.connect_timeout_s = 1;
  opts.on_notice = [this, show = opts.on_notice](std::string_view text) {
    if (!has_begun_ && !last_error()) show(text);
  };
  const std::vector<compiled_variant> variants = program_named("ib_read_bw")->variants();
  while (!finishing_) {
    try {
      request_soak(args_, variants, [this](const soak_connection& made) { load_over(made); });
    } catch (const std::exception& problem) {
      const std::scoped_lock lock(mutex_);
      last_error_ = detail::as_error(problem);
    }
    // The pause grows with the outage, so that it lengthens none by much.
    const std::chrono::nanoseconds down_for =
        detail::steady_now() - down_since_.value_or(detail::steady_now());
    const deadline again = detail::after(
        std::clamp<std::chrono::nanoseconds>(down_for / 10, shortest_pause, longest_pause));
    while (!finishing_ && !detail::expired(again)) std::this_thread::sleep_for(shortest_pause);
  }
  has_ended_ = true;
}

}  // namespace verbench::tools::soak
