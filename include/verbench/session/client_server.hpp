#pragma once
// The client's first step, and a run with both ends in one process.

#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include <verbench/control/accept.hpp>
#include <verbench/control/hello.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/session/native.hpp>

namespace verbench::detail {

inline void run_as_client_after_hello(run_context& context, std::unique_ptr<channel> link) {
  if (const auto stock = swap_hellos(*link, context.opts)) throw_perftest_peer(*stock);
  act_as_client(context, std::move(link));
}

/// Both ends in this process: the client on this thread, and a silent server on another.
inline void run_loopback(const session_args& args, result& run) {
  options server_opts = loopback_server_options(args.opts);
  server_opts.stop = {};  // The client tells it to stop.
  result server_run;
  std::optional<shortage> server_shortage;  // The server may be unable to report this one.

  try {
    auto [client_end, server_end] = exchange::in_process::pair();
    std::jthread server;
    run_context near(role::client, args, run);
    auto far = std::make_unique<run_context>(role::server, args.with(server_opts), server_run);
    server = start_thread(
        [&, far = std::move(far), link = channel_over(std::move(server_end))]() mutable {
          try {
            const std::unique_ptr<run_context> context = std::move(far);
            act_as_server(*context, read_request(std::move(link), server_opts), {&args.variant, 1});
          } catch (const shortage& lack) {
            server_shortage = lack;
          } catch (...) {
            return;  // The client gets this error, or finds the link closed.
          }
        });
    run_as_client_after_hello(near, channel_over(std::move(client_end)));
  } catch (const error&) {
    if (server_shortage) throw shortage(*server_shortage);
    throw;
  }
}

}  // namespace verbench::detail
