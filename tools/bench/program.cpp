#include "bench/program.hpp"

#include <pthread.h>

#include <csignal>
#include <exception>
#include <stop_token>
#include <thread>

#include <fmt/format.h>

#include <verbench/exchange/switchboard.hpp>
#include <verbench/protocol/session.hpp>
#include <verbench/report/banner.hpp>
#include <verbench/report/table.hpp>

#include "bench/json_file.hpp"
#include "bench/request.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"

namespace verbench::tools {
namespace {

/// The first Ctrl-C, SIGTERM or hang-up ends the run in good order. A second one ends the process.
std::stop_token stop_on_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Under nohup it stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {
    sigaddset(&signals, SIGHUP);
    static_cast<void>(std::signal(SIGHUP, SIG_DFL));
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const std::stop_source source;
  std::thread([signals, source]() mutable {
    int number = 0;
    sigwait(&signals, &number);
    source.request_stop();
    // `timeout` signals its child and then its whole group, and that counts as once.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const timespec at_once{};
    while (sigtimedwait(&signals, nullptr, &at_once) > 0) {
    }
    sigwait(&signals, &number);
    std::_Exit(static_cast<int>(failure::run_failed));
  }).detach();
  return source.get_token();
}

/// The variant is the client's to choose too.
void note_overridden_variant(const request& asked, variant_id running) {
  const auto note = [&](const std::string& mine, const std::string& theirs) {
    if (mine != theirs) detail::notify_overridden(asked.wanted, mine, theirs);
  };
  const variant_id mine = asked.variant;
  if (asked.connection_given)
    note(fmt::format("-c {}", name(mine.connection)),
         fmt::format("-c {}", name(running.connection)));
  if (asked.atomic_given)
    note(fmt::format("-A {}", atomic_type_of(mine.verb)),
         fmt::format("-A {}", atomic_type_of(running.verb)));
  if (mine.rdma_cm && !running.rdma_cm) note("-R", "no -R");
}

void attach_output(std::string_view program, request& asked, bool& table_is_open) {
  options& wanted = asked.wanted;
  wanted.on_notice = [program](std::string_view text) { say(program, text); };
  wanted.on_listening = [&, program](std::uint16_t port) {
    if (wanted.control_port == 0U) say(program, fmt::format("listening on port {}", port));
    print(report::waiting_for_client);
  };
  wanted.on_connected = [&](const result& run) {
    note_overridden_variant(asked, run.variant);
    const std::string header = report::header(run, asked.unit);
    print(report::banner(run) + (header.empty() ? "" : report::rule() + header));
    table_is_open = true;
  };
  wanted.on_row = [&](const result& run, const row& done) {
    print(report::line(run, done, asked.unit));
  };
}

void play_role(const request& asked, detail::repertoire variants, result& run) {
  const options& wanted = asked.wanted;
  const detail::compiled_variant variant = detail::find_variant(variants, asked.variant);
  if (asked.loopback) {
    detail::run_loopback(variant, wanted, run);
  } else if (!asked.host) {
    detail::run_server(variant, variants, wanted, run,
                       [&] { return detail::await_client<detail::switchboard>(wanted); });
  } else if (variant.id.rdma_cm) {
    detail::run_client(variant, wanted, run,
                       [&] { return detail::dial<exchange::rdma_cm>(*asked.host, wanted); });
  } else {
    detail::run_client(variant, wanted, run,
                       [&] { return detail::dial<exchange::tcp>(*asked.host, wanted); });
  }
}

int run_request(std::string_view program, request& asked, detail::repertoire variants) {
  bool table_is_open = false;
  attach_output(program, asked, table_is_open);
  asked.wanted.stop = stop_on_signals();
  result run;
  const auto conclude = [&](const std::exception* problem) {
    return exit_code_of(program, [&] {
      if (asked.json_path) write_json(*asked.json_path, run, problem);
      return 0;
    });
  };
  try {
    play_role(asked, variants, run);
    table_is_open = false;
    print(report::rule());
  } catch (const std::exception& problem) {
    if (table_is_open) static_cast<void>(std::fputs(report::rule().c_str(), stdout));
    static_cast<void>(std::fflush(stdout));
    conclude(&problem);
    throw;
  }
  return conclude(nullptr);
}

}  // namespace

int run_program(std::string_view name, detail::repertoire variants,
                std::span<char*> arguments) noexcept {
  return exit_code_of(name, [&] {
    request asked = read_request(name, variants.front().id, arguments);
    if (asked.only_print) {
      print(*asked.only_print);
      return 0;
    }
    if (asked.json_path) check_writable(*asked.json_path);
    restart_if_embedded(asked.wanted.device, arguments.data());
    return run_request(name, asked, variants);
  });
}

}  // namespace verbench::tools
