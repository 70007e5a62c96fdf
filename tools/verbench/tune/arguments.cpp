#include "tune/arguments.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>
#include <verbench/setup/usable_ports.hpp>

#include "bench/catalogue.hpp"
#include "bench/flags.hpp"
#include "common/command_line.hpp"
#include "remote/gpus.hpp"

namespace verbench::tools::tune {
namespace {

constexpr std::uint64_t size_for_rate = 8;

const benchmark_program& test_named(std::string_view wanted) {
  std::vector<std::string_view> names;
  for (const benchmark_program& each : connected_programs) {
    if (each.name == wanted) return each;
    names.push_back(each.name);
  }
  throw_usage(fmt::format("--test '{}' is not known", wanted),
              fmt::format("use {}", fmt::join(names, ", ")));
}

goal_kind goal_named(const flag_value& given) {
  std::vector<std::string_view> names(goals.size());
  std::ranges::transform(goals, names.begin(), &goal_traits::name);
  return static_cast<goal_kind>(given.one_of(names));
}

/// A flag of the benchmarks that tune takes too.
struct shared_flag {
  std::string_view name;
  enum : std::uint8_t { either_side, client, knob } kind;
  std::string_view help{};  ///< Set if the benchmarks' help does not fit tune.
};

constexpr auto shared_flags = std::to_array<shared_flag>({
    {"loopback", shared_flag::client,
     "Run the client and the server in this process (the default without HOST)"},
    {"ib-dev", shared_flag::either_side},
    {"ib-port", shared_flag::either_side},
    {"gid-index", shared_flag::either_side},
    {"port", shared_flag::either_side,
     "Port of the control connection; with 0, the server picks one (default: 18515)"},
    {"rdma_cm", shared_flag::either_side, "Connect through rdma_cm; only for RC and UD"},
    {"dscp", shared_flag::either_side},
    {"token-file", shared_flag::either_side},
    {"timeout", shared_flag::either_side},
    {"connection", shared_flag::client},
    {"size", shared_flag::knob,
     "Message size (default: 8 for rate and atomics, 64K for bandwidth, 2 for latency and p99)"},
    {"inline_size", shared_flag::knob, "Use this inline size, and search no others"},
    {"post_list", shared_flag::knob,
     "Post this many WRs in each call, and search no other list lengths"},
    {"cq-mod", shared_flag::knob, "Signal every Nth WR, and search no other intervals"},
    {"tx-depth", shared_flag::knob, "Use this send queue depth, and search no others"},
    {"qp", shared_flag::knob, "Use this many QPs, and search no other counts"},
    {"posting", shared_flag::knob,
     "Post only with this API: post_send, wr or direct; auto tries the first two (default: try "
     "all, and direct only on mlx5)"},
    {"use_old_post_send", shared_flag::knob, "The same as --posting post_send"},
});

class argument_parser {
 public:
  arguments read(std::span<char*> words) {
    const std::vector<flag> table = flags();
    const std::vector<std::string> hosts = parse(words, table);
    if (wants_help_) {
      args_.benchmark.help_or_version = help(table);
      return args_;
    }
    if (!args_.goal && (!hosts.empty() || !client_flag_.empty())) {
      throw_usage(fmt::format("{} needs --goal", hosts.empty() ? client_flag_ : "a host"),
                  "add --goal rate, bandwidth, latency or p99, or leave it out to run the server");
    }
    if (args_.goal && hosts.empty()) forwarded_.emplace_back("--loopback");
    forwarded_.emplace_back("--");
    forwarded_.insert(forwarded_.end(), hosts.begin(), hosts.end());
    read_as_benchmark(test_ != nullptr ? *test_ : usual_test());
    args_.variants = variants_of(connected_programs);
    return args_;
  }

 private:
  std::vector<flag> flags() {
    std::vector<flag> table{
        {0, "goal", "GOAL",
         "What to optimise: rate (messages per second), bandwidth, latency (the median) or p99 "
         "(latency's 99th percentile)",
         [this](const flag_value& given) { args_.goal = goal_named(given); }},
        {0, "test", "PROGRAM",
         "Benchmark to tune (default: ib_write_bw; ib_send_bw for UD and SRD; ib_send_lat for "
         "latency and p99)",
         [this](const flag_value& given) {
           client_flag_ = given.flag;
           test_ = &test_named(given.value);
         }},
        {0, "budget", "SECONDS", "Time limit for the whole search, from 1 to 3600 (default: 30)",
         [this](const flag_value& given) { set_budget(given); }},
        {0, "json", "FILE",
         "Write the result to FILE as JSON, even after a failure; - means stdout",
         [this](const flag_value& given) {
           client_flag_ = given.flag;
           args_.json_path = given.text();
         }},
    };
    for (const shared_flag& each : shared_flags) table.push_back(share(each));
    for (const option_descriptor* option : gpu_options()) {
      const bool is_for_peer = option->field == option_field(&options::peer_memory);
      table.push_back(
          share({option->flag.name, is_for_peer ? shared_flag::client : shared_flag::either_side}));
    }
    table.push_back(
        {'h', "help", "", "Show this help", [this](const flag_value&) { wants_help_ = true; }});
    return table;
  }

  void set_budget(const flag_value& given) {
    client_flag_ = given.flag;
    args_.budget = std::chrono::duration<double>(given.real());
    if (args_.budget.count() >= least_budget_s && args_.budget.count() <= most_budget_s) return;
    throw_usage(fmt::format("--budget {} is out of range", given.value),
                fmt::format("use {} to {} seconds", least_budget_s, most_budget_s));
  }

  /// Saves the flag as typed. The benchmark's parser reads it later, once the test is known.
  flag share(const shared_flag& wanted) {
    flag entry = *std::ranges::find(benchmark_flags_, wanted.name, &flag::name);
    if (!wanted.help.empty()) entry.help = wanted.help;
    entry.apply = [this, wanted, original = entry](const flag_value& given) {
      original.apply(given);
      if (wanted.kind != shared_flag::either_side) client_flag_ = given.flag;
      std::vector<std::string> typed{given.flag};
      if (!original.argument.empty()) typed.emplace_back(given.value);
      forwarded_.insert(forwarded_.end(), typed.begin(), typed.end());
      if (wanted.kind != shared_flag::knob && wanted.name != "loopback")
        args_.words.insert(args_.words.end(), typed.begin(), typed.end());
    };
    return entry;
  }

  [[nodiscard]] bool wants_latency() const {
    return args_.goal && traits_of_goal(*args_.goal).test == test_kind::latency;
  }

  [[nodiscard]] const benchmark_program& usual_test() const {
    if (wants_latency()) return test_named("ib_send_lat");
    const connection_kind type =
        preview_.connection_given ? preview_.variant.connection : default_connection(preview_.opts);
    // Only some EFA devices have writes.
    const bool only_sends =
        !traits_of(type).carries(verb_kind::write) || type == connection_kind::srd;
    return test_named(only_sends ? "ib_send_bw" : "ib_write_bw");
  }

  void read_as_benchmark(const benchmark_program& test) {
    const variant_id usual = test.variants().front().id;
    if ((usual.test == test_kind::latency) != wants_latency()) {
      throw_usage(fmt::format("--test {} does not measure this --goal", test.name),
                  wants_latency() ? "use one that ends in _lat" : "use one that ends in _bw");
    }
    args_.test = test.name;
    args_.benchmark = parse_benchmark_arguments({test.name, usual}, forwarded_);
    refuse_size_list(args_.benchmark.opts, "tune");
    options::number& size = args_.benchmark.opts.size;
    if (args_.goal == goal_kind::rate && !size) size = size_for_rate;
  }

  static std::string help(std::span<const flag> table) {
    return "Usage: verbench tune                     Run the server\n"
           "       verbench tune HOST --goal GOAL    Tune the link to the server on HOST\n"
           "       verbench tune --goal GOAL         Tune with both ends in this process\n\n"
           "Searches for the best inline size, post list length, signal interval, send queue "
           "depth,\n"
           "QP count and posting API. Then it measures the best setting against the defaults.\n"
           "Example: verbench tune node2 --goal rate\n\nFlags:\n" +
           describe(table);
  }

  std::vector<flag> all_benchmark_flags() {
    std::vector<flag> found;
    for (benchmark_flag& each : benchmark_flags(preview_)) found.push_back(std::move(each.entry));
    return found;
  }

  arguments args_;
  benchmark_arguments preview_;  ///< The flags so far, parsed before the test is known.
  std::vector<flag> benchmark_flags_ = all_benchmark_flags();
  std::vector<std::string> forwarded_{std::string(program_name), "--strict"};
  const benchmark_program* test_ = nullptr;
  std::string client_flag_;  ///< The last flag given that only a client takes.
  bool wants_help_ = false;
};

}  // namespace

arguments parse_arguments(std::span<char*> words) { return argument_parser().read(words); }

}  // namespace verbench::tools::tune
