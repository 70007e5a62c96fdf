// verbench serve: stays up, and serves one client at a time.

#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include <verbench/control/accept.hpp>
#include <verbench/session/any_peer.hpp>
#include <verbench/verbs/port.hpp>

#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "serve/arguments.hpp"
#include "serve/client_slot.hpp"
#include "subcommands.hpp"

namespace verbench::tools {
namespace serving {
namespace {

void accept_one_client(detail::client_acceptor& acceptor, client_slot& slot, const options& own) {
  using detail::message::request_kind;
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
}  // namespace serving

int serve(std::span<char*> words) {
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

}  // namespace verbench::tools
