#include "tune/arguments.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "bench/catalogue.hpp"
#include "bench/flags.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::tuning {
namespace {

constexpr double least_budget_s = 1;
constexpr double most_budget_s = 3600;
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

/// The benchmarks' flags that tune takes too.
struct borrowed_flag {
  std::string_view name;
  enum : std::uint8_t { either_side, client, knob } kind;
  std::string_view help{};  ///< Where the benchmarks' own does not hold.
};

constexpr auto borrowed_flags = std::to_array<borrowed_flag>({
    {"loopback", borrowed_flag::client, "Run both ends in this process, as with no HOST"},
    {"ib-dev", borrowed_flag::either_side},
    {"ib-port", borrowed_flag::either_side},
    {"gid-index", borrowed_flag::either_side},
    {"port", borrowed_flag::either_side, "Control port; 0 has the far side pick one (18515)"},
    {"rdma_cm", borrowed_flag::either_side, "Connect through rdma_cm; RC and UD"},
    {"token-file", borrowed_flag::either_side},
    {"timeout", borrowed_flag::either_side},
    {"connection", borrowed_flag::client},
    {"size", borrowed_flag::knob, "Message size (rate 8, bandwidth 64K, latency 2; atomics 8)"},
    {"inline_size", borrowed_flag::knob, "Keep this inline size"},
    {"post_list", borrowed_flag::knob, "Keep this many requests in each post"},
    {"cq-mod", borrowed_flag::knob, "Keep this signal interval"},
    {"tx-depth", borrowed_flag::knob, "Keep this depth"},
    {"qp", borrowed_flag::knob, "Keep this many queue pairs"},
    {"use_old_post_send", borrowed_flag::knob, "Keep to ibv_post_send"},
});

class order_reader {
 public:
  order read(std::span<char*> arguments) {
    const std::vector<flag> table = flags();
    const std::vector<std::string> hosts = parse(arguments, table);
    if (wants_help_) {
      made_.asked.help_or_version = help(table);
      return made_;
    }
    if (!made_.aim && (!hosts.empty() || !client_flag_.empty())) {
      throw_usage(fmt::format("{} needs --goal", hosts.empty() ? client_flag_ : "a host"),
                  "add --goal rate, bandwidth or latency, or leave it out to be the far side");
    }
    if (made_.aim && hosts.empty()) forwarded_.emplace_back("--loopback");
    forwarded_.emplace_back("--");
    forwarded_.insert(forwarded_.end(), hosts.begin(), hosts.end());
    read_as_benchmark(test_ != nullptr ? *test_ : usual_test());
    made_.variants = variants_of(connected_programs);
    return made_;
  }

 private:
  std::vector<flag> flags() {
    std::vector<flag> table{
        {0, "goal", "GOAL", "rate (of messages), bandwidth or latency",
         [this](const flag_value& given) {
           made_.aim = static_cast<goal>(given.one_of({"rate", "bandwidth", "latency"}));
         }},
        {0, "test", "PROGRAM", "The benchmark (ib_write_bw; UD ib_send_bw; latency ib_send_lat)",
         [this](const flag_value& given) {
           client_flag_ = given.flag;
           test_ = &test_named(given.value);
         }},
        {0, "budget", "SECONDS", "Most time to take, from 1 to 3600 (30)",
         [this](const flag_value& given) { set_budget(given); }},
    };
    for (const borrowed_flag& each : borrowed_flags) table.push_back(borrow(each));
    table.push_back(
        {'h', "help", "", "Show this", [this](const flag_value&) { wants_help_ = true; }});
    return table;
  }

  void set_budget(const flag_value& given) {
    client_flag_ = given.flag;
    made_.budget = std::chrono::duration<double>(given.real());
    if (made_.budget.count() >= least_budget_s && made_.budget.count() <= most_budget_s) return;
    throw_usage(fmt::format("--budget {} is out of range", given.value),
                fmt::format("use {} to {} seconds", least_budget_s, most_budget_s));
  }

  /// The flag is kept as it was typed, for the benchmark's parser, which must know the test first.
  flag borrow(const borrowed_flag& wanted) {
    flag entry = *std::ranges::find(benchmark_flags_, wanted.name, &flag::name);
    if (!wanted.help.empty()) entry.help = wanted.help;
    entry.apply = [this, &wanted, original = entry](const flag_value& given) {
      original.apply(given);
      if (wanted.kind != borrowed_flag::either_side) client_flag_ = given.flag;
      std::vector<std::string> typed{given.flag};
      if (!original.argument.empty()) typed.emplace_back(given.value);
      forwarded_.insert(forwarded_.end(), typed.begin(), typed.end());
      if (wanted.kind != borrowed_flag::knob && wanted.name != "loopback")
        made_.words.insert(made_.words.end(), typed.begin(), typed.end());
    };
    return entry;
  }

  [[nodiscard]] const benchmark_program& usual_test() const {
    if (made_.aim == goal::latency) return test_named("ib_send_lat");
    const bool only_sends = preview_.variant.connection == connection_kind::ud;
    return test_named(only_sends ? "ib_send_bw" : "ib_write_bw");
  }

  void read_as_benchmark(const benchmark_program& test) {
    const variant_id usual = test.variants().front().id;
    if ((usual.test == test_kind::latency) != (made_.aim == goal::latency)) {
      throw_usage(
          fmt::format("--test {} does not measure this --goal", test.name),
          made_.aim == goal::latency ? "use one that ends in _lat" : "use one that ends in _bw");
    }
    made_.test = test.name;
    made_.asked = parse_benchmark_arguments({test.name, usual}, forwarded_);
    options::number& size = made_.asked.opts.size;
    if (made_.aim == goal::rate && !size) size = size_for_rate;
  }

  static std::string help(std::span<const flag> table) {
    return "Usage: verbench tune                     Be the far side\n"
           "       verbench tune HOST --goal GOAL    Tune against the far side on HOST\n"
           "       verbench tune --goal GOAL         Tune with both ends in this process\n\n"
           "Searches the inline size, post list, signal interval, depth, queue pairs and posting\n"
           "API, then compares the winner with the defaults afresh.\n\nFlags:\n" +
           describe(table);
  }

  std::vector<flag> all_benchmark_flags() {
    std::vector<flag> found;
    for (benchmark_flag& each : benchmark_flags(preview_)) found.push_back(std::move(each.entry));
    return found;
  }

  order made_;
  benchmark_arguments preview_;  ///< What the flags say before the test is known.
  std::vector<flag> benchmark_flags_ = all_benchmark_flags();
  std::vector<std::string> forwarded_{std::string(program_name), "--strict"};
  const benchmark_program* test_ = nullptr;
  std::string client_flag_;  ///< One that the far side has no use for.
  bool wants_help_ = false;
};

}  // namespace

order read_order(std::span<char*> arguments) { return order_reader().read(arguments); }

}  // namespace verbench::tools::tuning
