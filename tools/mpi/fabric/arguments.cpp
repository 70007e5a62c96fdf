#include "mpi/fabric/arguments.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/config/memory_choice.hpp>

#include "bench/catalogue.hpp"
#include "bench/flags.hpp"
#include "common/prometheus.hpp"
#include "mpi/fabric/path_sweep.hpp"
#include "remote/gpus.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

constexpr std::uint64_t default_run_limit_s = 300;

/// Benchmark flags that fabric rejects: MPI forms the pairs, and each run yields a single figure.
// clang-format off
constexpr auto unsupported_flags = std::to_array<std::string_view>({
    // Finding the peer.
    "loopback", "server", "client", "connectionless", "port", "comm_rdma_cm", "control_by_tcp",
    "token-file", "bind_source_ip", "source_ip", "ipv6-addr", "dont_xchg_versions", "dlid",
    // The shape of the run.
    "all", "run_infinitely", "reversed", "dualport", "mcg", "MGID", "mmap", "mmap-offset",
    "wait_destroy", "data_validation_debug",
    // Output.
    "noPeak", "report-both", "report-per-port", "report-cycles", "report-unsorted", "cpu_util",
    "report-histogram", "report-counters", "output", "out_json", "out_json_file", "version"});

/// The flags that decide whether two ports reach each other, which a ping must therefore have too.
constexpr auto path_flags = std::to_array<std::string_view>({
    "gid-index", "ipv6", "force-link", "rdma_cm", "sl", "tclass", "tos", "dscp", "pkey_index",
    "qp-timeout", "retry_count", "timeout"});
// clang-format on

class argument_parser {
 public:
  arguments read(std::span<char*> argv) {
    const std::vector<flag> own = own_flags();
    std::vector<flag> table = own;
    benchmark_arguments unused;
    const program_info any_test = test_->info();
    for (flag& each : flags_to_parse(any_test, unused)) {
      if (std::ranges::find(own, each.name, &flag::name) == own.end())
        table.push_back(forwarded(std::move(each)));
    }
    if (const auto others = parse(argv, table); !others.empty())
      throw_usage(fmt::format("unexpected argument '{}'", others.front()),
                  "give the hosts to mpirun or srun");
    if (!args_.help) complete();
    return args_;
  }

 private:
  std::vector<flag> own_flags() {
    return {
        {0, "test", "PROGRAM", "Benchmark to run, such as ib_read_lat (default ib_write_bw)",
         [this](const flag_value& given) { set_test(given); }},
        {0, "pattern", "PATTERN",
         "Traffic pattern: all-pairs (default), rails, pairs, ring, incast or all-to-all",
         [this](const flag_value& given) {
           pattern_ = static_cast<pattern>(
               given.one_of({"pairs", "all-pairs", "ring", "incast", "all-to-all", "rails"}));
         }},
        {0, "rounds", "K",
         "Run only K rounds of all-pairs or rails, so that each rank meets about K others",
         [this](const flag_value& given) { rounds_ = given.number(); }},
        {0, "topology", "FILE",
         "Slurm's topology.conf, to judge pairs by their distance and to blame switches",
         [this](const flag_value& given) { args_.topology_path = given.text(); }},
        {0, "pairs", "FILE",
         "Run only these pairs: a line has two ends, as HOST or HOST:DEVICE, and may name their "
         "distance",
         [this](const flag_value& given) { args_.pairs_path = given.text(); }},
        {0, "paths", "N",
         "On RoCE, also run a distant pair for each rank with the flow labels 1 to N, to find a "
         "bad ECMP path",
         [this](const flag_value& given) { labels_ = given.number(); }},
        {0, "tolerance", "PERCENT",
         "Report pairs that are this much slower than a good pair (default 25)",
         [this](const flag_value& given) { set_tolerance(given); }},
        {0, "run-limit", "SECONDS",
         "Fail a pair whose run takes longer than this (default: -D plus 300)",
         [this](const flag_value& given) { run_limit_s_ = given.number(); }},
        {'d', "ib-dev", "LIST",
         "Spread each host's ranks over these devices, as in -d mlx5_0,mlx5_1 (default: its "
         "fastest ports)",
         [this](const flag_value& given) { args_.devices = detail::device_list(given.text()); }},
        {0, "unused", "LIST",
         "Ports that are unused on purpose and may be down, as in mlx5_4,mlx5_5:2",
         [this](const flag_value& given) {
           for (const flag_value& part : given.split(','))
             args_.unused.push_back(detail::port_name::from(part.text()));
         }},
        prometheus_flag(args_.prometheus_path),
        {'h', "help", "", "Show this help",
         [this](const flag_value& /*given*/) { args_.help = help(own_flags()); }},
    };
  }

  /// Saves a benchmark flag for later, because the benchmark's parser must know --test first.
  flag forwarded(flag entry) {
    entry.apply = [this, name = entry.name,
                   takes_value = !entry.argument.empty()](const flag_value& given) {
      if (std::ranges::find(unsupported_flags, name) != unsupported_flags.end())
        throw_usage(given.flag + " does not apply to fabric",
                    "leave it out, or run the benchmark between two hosts");
      const auto add_to = [&](std::vector<std::string>& words) {
        words.push_back(given.flag);
        if (takes_value) words.emplace_back(given.value);
      };
      add_to(words_);
      if (name != "json" && name != "ib-port") add_to(args_.command);
      if (std::ranges::find(path_flags, name) != path_flags.end()) add_to(ping_words_);
    };
    return entry;
  }

  void set_test(const flag_value& given) {
    test_ = program_named(given.value);
    if (test_ != nullptr && !test_->info().default_variant.alone && test_->name != mix_program)
      return;
    throw_usage(fmt::format("--test '{}' is not known", given.value),
                "use one of ib_{send,write,read,atomic}_{bw,lat}");
  }

  void set_tolerance(const flag_value& given) {
    args_.metric.tolerance = given.real() / 100;
    if (args_.metric.tolerance <= 0 || args_.metric.tolerance >= 1)
      throw_usage(fmt::format("--tolerance {} is out of range", given.value),
                  "use more than 0 and less than 100");
  }

  /// An estimate with the usual defaults, since the ranks settle the real ones only in a run.
  static double bytes_in_flight(const variant_id& variant, const options& opts) {
    // Atomics never fill a link.
    if (variant.verb == verb_kind::fetch_add || variant.verb == verb_kind::compare_swap) return 0;
    std::uint64_t depth = opts.tx_depth.value_or(128);
    if (variant.verb == verb_kind::read)
      depth = std::min(depth, opts.outstanding_reads.value_or(16));
    const std::uint64_t streams = opts.queue_pairs.value_or(1) * (opts.bidirectional ? 2 : 1);
    return static_cast<double>(depth * streams) * static_cast<double>(opts.size.value_or(65536));
  }

  void complete() {
    args_.benchmark = parse_benchmark_arguments(test_->info(), words_);
    refuse_size_list(args_.benchmark.opts, "fabric");
    args_.variants = test_->variants();
    const variant_id variant = args_.benchmark.variant;
    options& opts = args_.benchmark.opts;
    args_.test = fmt::format("{} {}", test_->name, name(variant.connection));
    args_.metric.is_latency = variant.test == test_kind::latency;
    args_.metric.symmetric = args_.schedule.symmetric = is_ping_pong(variant) || opts.bidirectional;
    args_.metric.bytes_in_flight = bytes_in_flight(variant, opts);

    const memory_choice client = memory_of(opts);
    const memory_choice server =
        opts.peer_memory.empty() ? client : parse_memory_choice(opts.peer_memory, "--peer_memory");
    args_.memory = results::test_memory::of(variant.verb, {std::string(name(client.kind))},
                                            {std::string(name(server.kind))});
    // A rank starts one GPU for its clients, and one for its servers.
    if (args_.memory.on_gpu()) args_.gpu_start_limit = 2 * gpu_start_allowance(opts);

    args_.command.emplace(args_.command.begin(), test_->name);
    complete_schedule();
    complete_ping();
    // Concurrent streams are comparable only if they end together, so default to -D 1.
    if (args_.schedule.is_concurrent() && !args_.metric.is_latency && !opts.iterations &&
        !opts.taper_bytes)
      opts.duration_s = opts.duration_s.value_or(1);

    const std::uint64_t planned_s =
        std::min(opts.duration_s.value_or(0) * opts.rounds.value_or(1), 300 * detail::day_s);
    check_range("--run-limit", run_limit_s_, planned_s + 1, 365 * detail::day_s);
    opts.time_limit_s = run_limit_s_.value_or(planned_s + default_run_limit_s);
    args_.ping.opts.time_limit_s = opts.time_limit_s;
    args_.run_limit = std::chrono::seconds(*opts.time_limit_s);
  }

  void complete_schedule() {
    if (args_.pairs_path && pattern_)
      throw_usage("--pairs and --pattern both choose the pairs", "leave one of them out");
    args_.schedule.pattern =
        args_.pairs_path ? pattern::listed : pattern_.value_or(pattern::all_pairs);
    reject_if_missing(rounds_ && !args_.schedule.is_tournament(), "--rounds",
                      "--pattern all-pairs or rails");
    check_range("--rounds", rounds_, 1, 65536);
    args_.schedule.sampled_rounds = detail::narrow(rounds_);
    check_range("--paths", labels_, 1, max_labels);
    args_.labels = static_cast<std::uint16_t>(labels_.value_or(0));
    if (labels_ && !args_.benchmark.opts.flow_labels.empty())
      throw_usage("--paths and --flow_label both choose the label", "leave one of them out");
  }

  /// The target of a read sleeps, so a ping needs only one core. But EFA has no RC.
  void complete_ping() {
    const bool is_srd = args_.benchmark.variant.connection == connection_kind::srd;
    if (is_srd) ping_words_.insert(ping_words_.end(), {"-c", "SRD"});
    const benchmark_program* const program = program_named(is_srd ? "ib_send_lat" : "ib_read_lat");
    args_.ping = parse_benchmark_arguments(program->info(), ping_words_);
    args_.ping_variants = program->variants();
  }

  static std::string help(std::span<const flag> own) {
    return "Usage: mpirun -np N verbench-mpi fabric [FLAGS]\n\n"
           "Runs a verbs benchmark between pairs of ranks, and prints the distribution of "
           "results.\n"
           "Slow pairs are run again, to name the bad NIC, host, link or switch.\n"
           "The exit code is 3 if there is an outlier, or if a run misses a limit.\n\nFlags:\n" +
           describe(own) +
           "\nfabric also takes the benchmark's flags, such as -s, -n, -q, --json, "
           "--limit_bw and --limit_counter.\nWith --use_cuda=auto or --use_rocm=auto, each rank "
           "uses the GPU nearest "
           "its NIC.\n";
  }

  arguments args_;
  const benchmark_program* test_ = program_named("ib_write_bw");
  std::vector<std::string> words_{"fabric", "another rank"};
  std::vector<std::string> ping_words_ = words_;
  std::optional<pattern> pattern_;
  options::number rounds_;
  options::number labels_;
  options::number run_limit_s_;
};

}  // namespace

arguments parse_arguments(std::span<char*> argv) { return argument_parser().read(argv); }

}  // namespace verbench::tools::mpi::fabric
