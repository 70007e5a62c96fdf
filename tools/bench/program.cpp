#include "bench/program.hpp"

#include <pthread.h>

#include <csignal>
#include <exception>
#include <stop_token>
#include <thread>

#include <verbench/exchange/switchboard.hpp>
#include <verbench/protocol/alone.hpp>
#include <verbench/protocol/roles.hpp>
#include <verbench/protocol/stock/session.hpp>

#include "bench/json_file.hpp"
#include "bench/presenter.hpp"
#include "bench/request.hpp"
#include "bench/verdict.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/whole_file.hpp"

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

detail::stock::terms stock_terms(const request& asked, std::optional<detail::stock_version> version,
                                 std::uint16_t port) {
  return {version, asked.shown.look.unit == report::bandwidth_unit::gigabits, port};
}

void be_client(const request& asked, const std::string& host, detail::station& here) {
  const options& wanted = asked.wanted;
  auto link = asked.control_by_rdma_cm ? detail::dial<exchange::rdma_cm>(host, wanted)
                                       : detail::dial<exchange::tcp>(host, wanted);
  const auto stock = asked.skips_versions ? std::nullopt : detail::greet(*link, wanted);
  if (!stock && !asked.skips_versions) return detail::act_as_client(here, std::move(link));
  detail::stock::hold_session(here, std::move(link),
                              stock_terms(asked, stock, detail::control_port_of(wanted)));
}

void be_server(const request& asked, detail::repertoire variants, detail::station& here) {
  auto listener = detail::listener_for<detail::switchboard>(asked.wanted);
  if (asked.control_by_rdma_cm) listener.favour_rdma_cm();
  detail::visitor client = detail::await_client(
      std::move(listener), asked.wanted,
      asked.skips_versions ? detail::welcome::unannounced : detail::welcome::stock_too);
  if (!client.hello.stock && !asked.skips_versions)
    return detail::act_as_server(here, std::move(client), variants);
  if (asked.control_by_rdma_cm != (client.link->name() == exchange::rdma_cm::name))
    detail::refuse("only one side has -R or -z, and the client is stock perftest",
                   "give both the same flags");
  detail::stock::hold_session(here, std::move(client.link),
                              stock_terms(asked, client.hello.stock, client.port));
}

void play_role(const request& asked, detail::repertoire variants, result& run) {
  const options& wanted = asked.wanted;
  const detail::compiled_variant variant = detail::find_variant(variants, asked.variant);
  if (asked.lone_role) return detail::run_alone(*asked.lone_role, variant, wanted, run);
  if (variant.id.alone) return detail::run_raw_loopback(variant, wanted, run);
  if (asked.loopback) return detail::run_loopback(variant, wanted, run);
  detail::station here(asked.host ? role::client : role::server, variant, wanted, run);
  if (asked.host) return be_client(asked, *asked.host, here);
  be_server(asked, variants, here);
}

int run_request(std::string_view program, request& asked, detail::repertoire variants) {
  asked.wanted.stop = stop_on_signals();  // Before any other thread, which must block them too.
  presenter screen(program, asked);
  result run;
  const auto conclude = [&](const std::exception* problem) {
    return exit_code_of(program, [&] {
      if (asked.shown.json_path) write_json(*asked.shown.json_path, run, problem);
      screen.close();
      return 0;
    });
  };
  try {
    play_role(asked, variants, run);
    screen.close();
    check_limits(run, asked.required, asked.shown.look.unit, asked.wanted.on_notice);
  } catch (const std::exception& problem) {
    conclude(&problem);
    throw;
  }
  return conclude(nullptr);
}

}  // namespace

int run_program(std::string_view name, detail::repertoire variants,
                std::span<char*> arguments) noexcept {
  return exit_code_of(name, [&] {
    request asked = read_request({name, variants.front().id}, arguments);
    if (asked.only_print) {
      print(*asked.only_print);
      return 0;
    }
    if (const auto& path = asked.shown.json_path) check_writable("--json", *path);
    if (const auto& path = asked.shown.classic_json_path) check_writable("--out_json", *path);
    restart_if_embedded(asked.wanted.device, arguments.data());
    return run_request(name, asked, variants);
  });
}

}  // namespace verbench::tools
