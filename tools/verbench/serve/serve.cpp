// verbench serve: stays up, and serves one client at a time.

#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include <verbench/control/accept.hpp>
#include <verbench/exchange/dual_listener.hpp>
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

void receive_one_client(detail::client_acceptor& front, seat& only_seat, const options& own) {
  using detail::message::request_kind;
  detail::pending_client client = front.accept();
  try {
    if (client.request.purpose > request_kind::server_info)
      throw_unsupported("the server's verbench is too old for this client", "update it");
    if (client.request.purpose == request_kind::server_info) {
      const host self =
          detail::likeliest_port(own.device, detail::narrow(own.device_port)).identity();
      return front.dismiss(std::move(client), detail::message::server_info{self});
    }
    if (const std::optional<error> busy = only_seat.objection()) throw error(*busy);
  } catch (const error& objection) {
    say(program_name, "turned a client away: " + objection.cause());
    return front.turn_away(std::move(client), objection);
  }
  only_seat.give_to(std::move(client));
}

}  // namespace
}  // namespace serving

int serve(std::span<char*> arguments) {
  using serving::program_name;
  serving::terms allowed = serving::read_terms(arguments);
  if (allowed.help) {
    print(*allowed.help);
    return 0;
  }
  options& own = allowed.own;
  restart_if_embedded(own.device, arguments.data() - 1);
  own.stop = stop_on_signals();
  own.on_notice = [](std::string_view text) { say(program_name, text); };
  // A port that is down may come up, but a mistaken name should not wait for the first client.
  detail::likeliest_port(own.device, detail::narrow(own.device_port));

  const detail::any_listener door =
      detail::any_listener_of(detail::listener_for<detail::dual_listener>(own));
  print(fmt::format("{}: listening on port {}\n", program_name, door.port));
  detail::client_acceptor front(door.accept, own, detail::accepted_peers::verbench);
  serving::seat only_seat(allowed);
  while (!own.stop.stop_requested()) {
    try {
      serving::receive_one_client(front, only_seat, own);
    } catch (const std::exception& problem) {
      if (own.stop.stop_requested()) break;
      // Such as a lack of descriptors or threads, which passes.
      say(program_name, detail::as_error(problem).what());
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
  }
  return 0;
}

}  // namespace verbench::tools
