// verbench serve: stays up, and serves one client at a time.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/control/accept.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/session/any_peer.hpp>
#include <verbench/verbs/port.hpp>

#include "bench/catalogue.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "remote/gpus.hpp"
#include "remote/multiplexed_connection.hpp"
#include "serve/arguments.hpp"
#include "subcommands.hpp"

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

/// Serves one client at a time on a thread of its own, so that the main thread can tell other
/// clients that the server is busy.
class client_slot {
 public:
  /// `args` must outlive this object.
  explicit client_slot(const arguments& args) : args_(args), variants_(variants_of(catalogue)) {}

  /// Empty if the slot is free. Waits briefly for a run that is about to end.
  [[nodiscard]] std::optional<error> busy_reason() const {
    // A client that has its result may connect again before its run's memory has been freed here.
    const std::chrono::milliseconds teardown_time{last_row_done_ ? 5000 : 300};
    if (!thread_.valid() || thread_.wait_for(teardown_time) == std::future_status::ready)
      return std::nullopt;
    return error(failure::run_failed,
                 fmt::format("{} with {}, begun {:.0f} s ago", busy_server, activity_,
                             seconds_since(started_at_)),
                 "try again later");
  }

  /// Call this only if there is no `busy_reason`.
  void start(detail::pending_client client) {
    activity_ = activity_of(client);
    last_row_done_ = false;
    started_at_ = std::chrono::steady_clock::now();
    thread_ = std::async(std::launch::async, [this, moved = std::move(client)]() mutable {
      try {
        serve_client(std::move(moved));
        say(program_name,
            fmt::format("{}: done in {:.1f} s", activity_, seconds_since(started_at_)));
      } catch (const std::exception& problem) {
        say(program_name, fmt::format("{}: {}", activity_, detail::as_error(problem).what()));
      }
    });
  }

 private:
  void serve_client(detail::pending_client client) {
    options own = args_.own;
    const std::chrono::seconds limit(own.time_limit_s.value_or(0));
    const deadline end_time = started_at_ + limit;
    if (client.request.purpose != request_kind::series_of_runs)
      return serve_one(std::move(client), own, end_time);

    // A context takes GPU memory from other jobs, so it is held only until the client is done.
    held_gpus gpus;
    own.on_connected = [&](const result& run) { gpus.keep(role::server, run.local.memory); };
    multiplexed_connection runs({std::move(client.link), std::move(client.parser)}, role::server,
                                own);
    runs.serve(
        [&](std::unique_ptr<detail::channel> link) {
          serve_one(detail::read_request(std::move(link), own), own, end_time);
          last_row_done_ = false;
        },
        [&] {
          if (!detail::expired(end_time)) return;
          throw_failure(fmt::format("the search has reached its time limit of {} s", limit.count()),
                        "lower --budget, or raise the server's --max-duration");
        });
  }

  void serve_one(detail::pending_client client, options own, deadline end_time) {
    options& wanted = client.request.wanted;
    try {
      args_.check_limits(wanted);
    } catch (const error& problem) {
      detail::refuse_request(std::move(client), problem);
      throw;
    }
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

  const arguments& args_;
  std::vector<compiled_variant> variants_;
  std::string activity_;
  deadline started_at_;
  std::atomic<bool> last_row_done_ = false;
  std::future<void> thread_;  ///< Last, because its destructor waits for the thread.
};

void accept_one_client(detail::client_acceptor& acceptor, client_slot& slot, const options& own) {
  detail::pending_client client = acceptor.accept();
  try {
    if (client.request.purpose > request_kind::server_info)
      throw_unsupported("the server's verbench is too old for this client", "update it");
    if (client.request.purpose == request_kind::server_info) {
      const host self =
          detail::likeliest_port(own.device, detail::narrow(own.device_port)).identity();
      return acceptor.answer_and_close(std::move(client), detail::message::server_info{self});
    }
    if (const std::optional<error> busy = slot.busy_reason()) throw error(*busy);
  } catch (const error& problem) {
    say(program_name, "turned a client away: " + problem.cause());
    return acceptor.reject(std::move(client), problem);
  }
  slot.start(std::move(client));
}

}  // namespace
}  // namespace verbench::tools::serving

int verbench::tools::serve(std::span<char*> words) {
  using serving::program_name;
  serving::arguments args = serving::parse_arguments(words);
  if (args.help) {
    print(*args.help);
    return 0;
  }
  options& own = args.own;
  restart_if_embedded(own.device, words.data() - 1);
  own.stop = stop_on_signals();
  own.on_notice = [](std::string_view text) { say(program_name, text); };
  // Fails now on a wrong device name. A port that is down is no error, since it may come up.
  detail::likeliest_port(own.device, detail::narrow(own.device_port));

  const detail::any_listener listener = detail::entry::open_listener(own, false);
  print(fmt::format("{}: listening on port {}\n", program_name, listener.port));
  detail::client_acceptor acceptor(listener.accept, own, detail::accepted_peers::verbench);
  serving::client_slot slot(args);
  while (!own.stop.stop_requested()) {
    try {
      serving::accept_one_client(acceptor, slot, own);
    } catch (const std::exception& problem) {
      if (own.stop.stop_requested()) break;
      // A shortage of descriptors or threads may be temporary.
      say(program_name, detail::as_error(problem).what());
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
  }
  return 0;
}
