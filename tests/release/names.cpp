// Every public name and header path of release ec1dd20, used as a program may use it.
// This file only has to compile. Add to it; never change or remove a line.

#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <verbench/error.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/exchange/rdma_cm.hpp>
#include <verbench/exchange/tcp.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/protocol/benchmark.hpp>
#include <verbench/protocol/kernel.hpp>
#include <verbench/protocol/options.hpp>
#include <verbench/protocol/own_queue_pair.hpp>
#include <verbench/report/banner.hpp>
#include <verbench/report/table.hpp>
#include <verbench/system.hpp>
#include <verbench/variant/knob_rules.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/matrix.hpp>
#include <verbench/variant/rule.hpp>
#include <verbench/variant/tags.hpp>
#include <verbench/verbench.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/verbs/ethernet.hpp>
#include <verbench/version.hpp>

// NOLINTBEGIN(misc-use-internal-linkage): nothing calls these
namespace released {

namespace vb = verbench;
using number = std::optional<std::uint64_t>;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

/// Compiles if the expression has that type.
template <class Type>
void is(const std::same_as<Type> auto& /*value*/) {}

template <auto... Values>
constexpr bool count_from_zero() {
  int next = 0;
  return ((static_cast<int>(Values) == next++) && ...);
}

static_assert(count_from_zero<vb::test_kind::latency, vb::test_kind::bandwidth>());
static_assert(count_from_zero<vb::verb_kind::send, vb::verb_kind::write, vb::verb_kind::read,
                              vb::verb_kind::fetch_add, vb::verb_kind::compare_swap,
                              vb::verb_kind::send_imm, vb::verb_kind::write_imm>());
static_assert(
    count_from_zero<vb::connection_kind::rc, vb::connection_kind::uc, vb::connection_kind::ud,
                    vb::connection_kind::xrc, vb::connection_kind::raw>());
static_assert(count_from_zero<vb::role::client, vb::role::server>());
static_assert(
    count_from_zero<vb::rate_unit::gigabits, vb::rate_unit::mebibytes, vb::rate_unit::messages>());
static_assert(count_from_zero<vb::rate_limiter::software, vb::rate_limiter::static_rate,
                              vb::rate_limiter::packet_pacing>());
static_assert(count_from_zero<vb::link_layer::infiniband, vb::link_layer::ethernet>());
static_assert(count_from_zero<vb::steering::addressed, vb::steering::promiscuous,
                              vb::steering::sniffer, vb::steering::multicast>());
static_assert(
    count_from_zero<vb::report::bandwidth_unit::mebibytes, vb::report::bandwidth_unit::gigabits>());
static_assert(static_cast<int>(vb::failure::run_failed) == 1 &&
              static_cast<int>(vb::failure::bad_usage) == 2 &&
              static_cast<int>(vb::failure::missed_limit) == 3 &&
              static_cast<int>(vb::failure::unsupported) == 77);

static_assert(vb::test_tag<vb::test::latency> && vb::test_tag<vb::test::bandwidth>);
static_assert(vb::verb_tag<vb::verb::send> && vb::verb_tag<vb::verb::send_imm> &&
              vb::verb_tag<vb::verb::write> && vb::verb_tag<vb::verb::write_imm> &&
              vb::verb_tag<vb::verb::read> && vb::verb_tag<vb::verb::fetch_add> &&
              vb::verb_tag<vb::verb::compare_swap>);
static_assert(vb::connection_tag<vb::connection::rc> && vb::connection_tag<vb::connection::uc> &&
              vb::connection_tag<vb::connection::ud> && vb::connection_tag<vb::connection::xrc> &&
              vb::connection_tag<vb::connection::raw>);
static_assert(vb::control_exchange<vb::exchange::tcp> &&
              vb::control_exchange<vb::exchange::rdma_cm> &&
              vb::control_exchange<vb::exchange::in_process>);
static_assert(vb::exchange::tcp::name == "tcp" && vb::exchange::rdma_cm::name == "rdma_cm" &&
              vb::exchange::in_process::name == "in_process" &&
              vb::exchange::rdma_cm::connects_queue_pairs);

constexpr vb::variant_id id{.test = vb::test_kind::latency,
                            .verb = vb::verb_kind::send,
                            .connection = vb::connection_kind::rc,
                            .rdma_cm = false,
                            .alone = false};
using cell = vb::variant<vb::test::latency, vb::verb::send, vb::connection::rc, vb::exchange::tcp>;
static_assert(cell::id == id && cell::test::kind == id.test && cell::verb::kind == id.verb &&
              cell::connection::kind == id.connection &&
              std::same_as<cell::exchange, vb::exchange::tcp>);
static_assert(vb::is_legal(id) && vb::objection_to(id).empty() && vb::is_ping_pong(id));
static_assert(vb::is_send(id.verb) && vb::takes_receive(id.verb) && vb::is_reliable(id.connection));
static_assert(!vb::is_write(id.verb) && !vb::has_immediate(id.verb) && !vb::is_atomic(id.verb) &&
              !vb::fetches(id.verb));
static_assert(vb::name(id.test) == "latency" && vb::name(id.verb) == "send" &&
              vb::name(id.connection) == "RC" && vb::name(vb::role::client) == "client");

constexpr vb::knobs fixed{
    .post_list = 1, .signal_interval = 1, .depth = 1, .inline_size = 0, .size = 8};
static_assert(vb::objection_to(id, fixed).empty() && vb::knobs{}.size == vb::run_time);

static_assert(std::derived_from<vb::error, std::runtime_error>);
static_assert(std::same_as<vb::deadline, std::chrono::steady_clock::time_point>);
static_assert(std::same_as<vb::options::number, number> &&
              std::same_as<vb::frame_options::number, number>);
static_assert(std::same_as<vb::gid, std::array<uint8_t, 16>> &&
              std::same_as<vb::ip_address, vb::gid> &&
              std::same_as<vb::mac_address, std::array<uint8_t, 6>>);

template <class Exchange, vb::knobs Fixed = vb::knobs{}>
using bench = vb::benchmark<vb::test::latency, vb::verb::send, vb::connection::rc, Exchange, Fixed>;
using raw =
    vb::benchmark<vb::test::latency, vb::verb::send, vb::connection::raw, vb::exchange::none>;
using loop = vb::kernel<vb::test::latency, vb::verb::send, vb::connection::rc, fixed>;
static_assert(bench<vb::exchange::tcp>::id == id && loop::id == id && loop::memory_needed(8) > 0);

template <class Exchange>
concept dials = requires(const vb::options& given, Exchange& link) {
  { bench<Exchange>::connect("host") } -> std::same_as<vb::result>;
  { bench<Exchange, fixed>::connect("host", given) } -> std::same_as<vb::result>;
  { bench<Exchange>::listen() } -> std::same_as<vb::result>;
  { bench<Exchange>::listen(given) } -> std::same_as<vb::result>;
  { bench<Exchange>::client(link) } -> std::same_as<vb::result>;
  { bench<Exchange>::client(link, given) } -> std::same_as<vb::result>;
  { bench<Exchange>::server(link) } -> std::same_as<vb::result>;
  { bench<Exchange>::server(link, given) } -> std::same_as<vb::result>;
  requires std::constructible_from<typename Exchange::listener, uint16_t, vb::local_end>;
};
static_assert(dials<vb::exchange::tcp> && dials<vb::exchange::rdma_cm>);

static_assert(requires(const vb::options& given, vb::own_queue_pair own, vb::workload asked) {
  { bench<vb::exchange::in_process>::loopback() } -> std::same_as<vb::result>;
  { bench<vb::exchange::in_process>::loopback(given) } -> std::same_as<vb::result>;
  { vb::exchange::in_process::pair().first } -> std::convertible_to<vb::exchange::in_process>;
  { raw::alone(vb::role::server, given) } -> std::same_as<vb::result>;
  { loop(vb::role::client, own).run() } -> std::same_as<vb::row>;
  { loop(vb::role::client, own, asked).run() } -> std::same_as<vb::row>;
});

void functions(const vb::result& run, const vb::row& done, const vb::latency_figures& time,
               const vb::bandwidth_figures& rate, const vb::throughput& side) {
  is<std::string_view>(vb::version);
  const vb::error problem(vb::failure::run_failed, "cause", "remedy");
  is<vb::failure>(vb::error(vb::failure::bad_usage, "cause").kind());
  is<std::string>(problem.cause());
  is<std::string>(problem.remedy());

  static_cast<void>(vb::matrix<vb::exchange::tcp>());
  vb::for_each_variant<vb::exchange::tcp>([](auto each) { is<vb::variant_id>(each.id); });

  is<double>(vb::rate_cap{}.messages_per_s(8));
  is<bool>(vb::rate_cap{} == vb::rate_cap{.value = 1} &&
           vb::frame_options{} == vb::frame_options{.tcp = true});
  is<uint64_t>(run.settings.iterations_at(8));
  is<uint32_t>(run.settings.queue_pairs_per_thread());
  is<std::string_view>(run.local.network());
  is<vb::port_address>(run.local_address.port(true));
  is<number>(done.from_client.lost());
  is<double>(side.average_per_s());
  is<double>(side.worst_per_s());

  vb::report::style look = vb::report::bandwidth_unit::gigabits;
  look.hides_peak = look.cycles = look.cpu = look.ports = true;
  is<vb::report::bandwidth_unit>(look.unit);
  is<std::string_view>(look.unit_name());
  is<double>(look.in_unit(1) + look.peak_of(rate) + look.per_us(time));
  is<std::string_view>(vb::report::waiting_for_client);
  is<std::string>(vb::report::banner(run));
  is<std::string>(vb::report::rule() + vb::report::rule(look));
  is<std::string>(vb::report::header(run) + vb::report::header(run, look));
  is<std::string>(vb::report::line(run, done) + vb::report::line(run, done, look));
  is<std::string>(vb::report::table(run) + vb::report::table(run, look));
  is<std::string>(vb::report::sample_list(time, true) + vb::report::sample_list(time, false, look));
}

}  // namespace released
// NOLINTEND(misc-use-internal-linkage)
