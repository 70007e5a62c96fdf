#include "bench/program.hpp"

#include <exception>

#include "bench/json_file.hpp"
#include "bench/presenter.hpp"
#include "bench/request.hpp"
#include "bench/roles.hpp"
#include "bench/verdict.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"

namespace verbench::tools {
namespace {

int run_request(std::string_view program, request& asked, detail::repertoire variants) {
  asked.wanted.stop = stop_on_signals();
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
