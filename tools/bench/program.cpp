#include "bench/program.hpp"

#include <exception>
#include <filesystem>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "bench/arguments.hpp"
#include "bench/flags.hpp"
#include "bench/json_file.hpp"
#include "bench/nic_report.hpp"
#include "bench/no_effect.hpp"
#include "bench/presenter.hpp"
#include "bench/run_benchmark.hpp"
#include "bench/verdict.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"

namespace verbench::tools {
namespace {

/// A program built with -Dvariants parses every flag of its family, but holds only one variant.
bool holds_one_of_many(variant_list variants) {
  return variants.size() == 1 && !variants.front().id.alone;
}

std::string in_words(variant_id variant) {
  return fmt::format("{} {} over {}", name(variant.verb), name(variant.test),
                     name(variant.connection));
}

void refuse_another_variant(variant_id held, variant_id wanted) {
  if (wanted.verb == held.verb && wanted.connection == held.connection) return;
  throw_usage(fmt::format("this program holds only {}, and the flags ask for {}", in_words(held),
                          in_words(wanted)),
              "use the ib_* program, or the one that was built for that variant");
}

/// What a result file says of a run that has not begun.
result planned_run(const benchmark_arguments& args) {
  result planned;
  planned.variant = args.variant;
  planned.settings.mode = args.mode();
  planned.side =
      args.standalone_role.value_or(args.host || args.loopback ? role::client : role::server);
  return planned;
}

void judge_one_nic(std::string_view program, const benchmark_arguments& args,
                   const limit_checker& limits, const result& run) {
  if (args.limits.balance_percent) say(program, no_effect_notice("limit_balance", "on one NIC"));
  limits.check(run);
  for (const std::string& notice : accept_half_checked(run, args)) say(program, notice);
}

int run_request(std::string_view program, benchmark_arguments& args, variant_list variants,
                json_file& file) {
  args.opts.stop = stop_on_signals();
  presenter screen(program, args);
  limit_checker limits(args.limits, args.output.look.unit);
  std::vector<nic_run> nics;  // Empty unless the run is on several, and `run` is their sum.
  nic_report each_nic(args, nics);
  args.opts.on_connected = [&, show = args.opts.on_connected](const result& connected) {
    nics.empty() ? require_counters_for(args.limits.counters, connected.local) : each_nic.begin();
    show(connected);
  };
  args.opts.on_row = [&, show = args.opts.on_row](const result& so_far, const row& done) {
    if (nics.empty()) limits.add(so_far, done);
    file.keep_rows(so_far, nics);
    show(so_far, done);
    if (!nics.empty()) each_nic.add(done);
  };
  result run = planned_run(args);
  const auto conclude = [&](const std::exception* problem) {
    return exit_code_of(program, [&] {
      file.finish(run, problem, nics);
      screen.close();
      nics.empty() ? screen.explain_fabric(run) : each_nic.explain_fabric();
      return 0;
    });
  };
  try {
    for (const std::string& notice : args.notices) say(program, notice);
    drop_for_ports(args);
    run_benchmark(args, variants, run, nics);
    screen.close();
    screen.sum_up(run);
    nics.empty() ? judge_one_nic(program, args, limits, run) : each_nic.check();
  } catch (const std::exception& problem) {
    conclude(&problem);
    throw;
  }
  return conclude(nullptr);
}

/// Overwrites the result files now, so that an earlier run's files never pass for this run's.
json_file begin_files(const benchmark_arguments& args) {
  if (const auto& path = args.output.json_path) check_writable("--json", *path);
  if (const auto& path = args.output.classic_json_path) {
    check_writable("--out_json", *path);
    std::error_code absent;
    if (!is_stream(*path) && std::filesystem::exists(*path, absent))
      write_whole_file(*path, "{}\n");
  }
  return {args.output.json_path, planned_run(args)};
}

/// An unsupported flag exits 77, which is a result, so --json is written even then.
benchmark_arguments read_or_record_lack(const program_info& program, std::span<char*> argv) {
  const std::vector<std::string> words(argv.begin(), argv.end());
  try {
    return parse_benchmark_arguments(program, argv);
  } catch (const error& problem) {
    if (problem.kind() != failure::unsupported) throw;
    for (std::size_t i = 1; i < words.size(); ++i) {
      const bool is_joined = words[i].starts_with("--json=");
      if (!is_joined && words[i - 1] != "--json") continue;
      result planned;
      planned.variant = program.default_variant;
      planned.settings.mode = program.mode;
      json_file(is_joined ? words[i].substr(words[i].find('=') + 1) : words[i], planned)
          .finish(planned, &problem);
    }
    throw;
  }
}

}  // namespace

int run_program(std::string_view name, variant_list variants, std::span<char*> argv, test_mode mode,
                char** whole_argv) noexcept {
  return exit_code_of(name, [&] {
    const variant_id usual = variants.front().id;
    benchmark_arguments args =
        read_or_record_lack({name, usual, !holds_one_of_many(variants), mode}, argv);
    if (args.help_or_version) {
      if (args.wants_help && holds_one_of_many(variants))
        print(fmt::format("Runs only {}, and refuses flags for another.\n\n", in_words(usual)));
      print(*args.help_or_version);
      return 0;
    }
    if (holds_one_of_many(variants)) refuse_another_variant(usual, args.variant);
    json_file file = begin_files(args);
    restart_if_embedded(args.opts.device, whole_argv != nullptr ? whole_argv : argv.data());
    return run_request(name, args, variants, file);
  });
}

}  // namespace verbench::tools
