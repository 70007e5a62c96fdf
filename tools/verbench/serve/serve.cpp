// verbench serve: stays up, and serves one client at a time on each NIC.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <exception>
#include <future>
#include <list>
#include <memory>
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
#include "remote/soak_session.hpp"
#include "serve/arguments.hpp"
#include "serve/client_table.hpp"
#include "subcommands.hpp"

namespace verbench::tools::serving {
namespace {

using detail::message::request_kind;

std::string activity_of(const detail::pending_client& client) {
  const variant_id variant = client.request.variant;
  const std::optional<ip_address> address = client.link->peer_address();
  const std::string who = address ? detail::to_text(*address) : "a client";
  if (client.request.purpose == request_kind::series_of_runs) return "verbench tune for " + who;
  if (client.request.purpose == request_kind::rails) return "the pairing of NICs for " + who;
  if (client.request.purpose == request_kind::soak) return "verbench soak for " + who;
  return fmt::format("{} {} over {} for {}", name(variant.verb), name(variant.test),
                     name(variant.connection), who);
}

void log_rejection(const error& problem) {
  say(program_name, "turned a client away: " + problem.cause());
}

/// The refusal must be the first frame, since verbench tune takes any other for a benchmark's.
void turn_away(detail::channel& link, const detail::rejection& problem) {
  const deadline until = detail::after(std::chrono::seconds(1));
  std::array<std::byte, 4096> ignored{};
  try {
    link.send(detail::frame_of(detail::message::failed::of(problem)), until);
    // Closing first could reset the connection and lose the answer.
    while (!detail::expired(until)) link.receive(ignored, until);
  } catch (const error&) {
    return;  // The client has closed.
  }
}

/// Serves one client, on a thread of its own.
class served_client {
 public:
  /// Waits for room for `client`, and throws `rejection` if there is none. The first three must
  /// outlive this object.
  served_client(const arguments& args, variant_list variants, client_table& table,
                const detail::pending_client& client)
      : args_(args),
        variants_(variants),
        // A search compares its runs with each other, so no other load may come and go beside it.
        share_(table, activity_of(client), client.request.purpose == request_kind::series_of_runs) {
  }

  /// Logs how it went.
  void serve(detail::pending_client client) {
    const bool only_pairs = client.request.purpose == request_kind::rails;
    try {
      serve_client(std::move(client));
      if (only_pairs) return;
      say(program_name, fmt::format("{}: done in {:.1f} s", share_.activity(),
                                    seconds_since(share_.started_at())));
    } catch (const detail::rejection& problem) {
      log_rejection(problem);
    } catch (const std::exception& problem) {
      say(program_name, fmt::format("{}: {}", share_.activity(), detail::as_error(problem).what()));
    }
  }

 private:
  void serve_client(detail::pending_client client) {
    options own = args_.own;
    own.group = &share_;
    const std::chrono::seconds limit(args_.time_limit_s_of(client.request.purpose));
    const deadline end_time = share_.started_at() + limit;
    if (client.request.purpose == request_kind::rails) {
      const options wanted = client.request.wanted;
      answer_pairing(std::move(client), args_.own,
                     [&](std::size_t nics) { args_.check_room(wanted, nics); });
      return;
    }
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
          share_.set_last_row_done(false);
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
      args_.check_limits(client.request);
    } catch (const error& problem) {
      detail::refuse_request(std::move(client), problem);
      throw;
    }
    own.on_notice = {};  // The client prints the same notices.
    own.on_row = [this](const result& so_far, const row& /*done*/) {
      const settings& chosen = so_far.settings;
      share_.set_last_row_done(!chosen.endless &&
                               so_far.rows.size() == chosen.sizes.size() * chosen.rounds);
    };
    const auto left = std::chrono::ceil<std::chrono::seconds>(end_time - detail::steady_now());
    own.time_limit_s = std::max<std::int64_t>(left.count(), 1);
    // The timeout also limits a write to a client that has stopped reading.
    if (wanted.timeout_s) wanted.timeout_s = std::min(wanted.timeout_s, own.time_limit_s);
    if (client.request.purpose == request_kind::soak)
      return serve_soak(std::move(client), own, variants_);
    result run;
    serve_run(std::move(client), own, variants_, run);
  }

  const arguments& args_;
  variant_list variants_;
  client_table::share share_;
};

/// Starts a thread for each client.
class client_threads {
 public:
  /// `args` must outlive this object.
  explicit client_threads(const arguments& args)
      : args_(args), variants_(variants_of(catalogue)), table_(args) {}

  void accept_one(detail::client_acceptor& acceptor) {
    detail::pending_client client = acceptor.accept();
    threads_.remove_if([](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    try {
      if (client.request.purpose > request_kind::rails)
        throw_unsupported("the server's verbench is too old for this client", "update it");
      if (client.request.purpose == request_kind::server_info) {
        const options& own = args_.own;
        const host self =
            detail::likeliest_port(own.device, detail::narrow(own.device_port)).identity();
        return acceptor.answer_and_close(std::move(client), detail::message::server_info{self});
      }
      if (threads_.size() >= args_.max_clients + max_waiting_clients) {
        throw_failure(fmt::format("{} with {} clients", busy_server, threads_.size()),
                      "try again later");
      }
    } catch (const error& problem) {
      log_rejection(problem);
      return acceptor.reject(std::move(client), problem);
    }
    threads_.push_back(
        std::async(std::launch::async, &client_threads::admit_and_serve, this, std::move(client)));
  }

 private:
  /// Beyond --max-clients. Each has a thread while it waits for room or for its refusal to arrive.
  static constexpr std::size_t max_waiting_clients = 64;

  /// Runs on the client's own thread, so that its wait for room delays no other client.
  void admit_and_serve(detail::pending_client client) {
    std::optional<served_client> served;
    try {
      served.emplace(args_, variants_, table_, client);
    } catch (const detail::rejection& problem) {
      log_rejection(problem);
      return turn_away(*client.link, problem);
    }
    served->serve(std::move(client));
  }

  const arguments& args_;
  std::vector<compiled_variant> variants_;
  client_table table_;
  std::list<std::future<void>> threads_;  ///< Last, because each destructor waits for its thread.
};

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
  serving::client_threads clients(args);
  while (!own.stop.stop_requested()) {
    try {
      clients.accept_one(acceptor);
    } catch (const std::exception& problem) {
      if (own.stop.stop_requested()) break;
      // A shortage of descriptors or threads may be temporary.
      say(program_name, detail::as_error(problem).what());
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
  }
  return 0;
}
