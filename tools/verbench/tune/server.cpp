#include "tune/server.hpp"

#include <cstddef>
#include <cstdint>

#include <fmt/format.h>

#include "common/output.hpp"
#include "remote/multiplexed_connection.hpp"

namespace verbench::tools::tune {

void run_server(arguments args) {
  options& wanted = args.benchmark.opts;
  wanted.on_notice = [](std::string_view text) { say(program_name, text); };
  wanted.on_listening = [](std::uint16_t port) {
    print(fmt::format("Waiting for verbench tune HOST --goal GOAL on port {}\n", port));
  };
  multiplexed_connection runs(open_series(args.benchmark, args.variants), role::server, wanted);
  wanted.on_notice = {};  // They would come again with every run.
  print("Serving the client's runs\n");
  const std::size_t served = runs.serve(
      [&](std::unique_ptr<detail::channel> link) {
        result run;
        serve_run(detail::read_request(std::move(link), wanted), wanted, args.variants, run);
      },
      [] {});
  print(fmt::format("The client is done after {} runs, and has the result\n", served));
}

}  // namespace verbench::tools::tune
