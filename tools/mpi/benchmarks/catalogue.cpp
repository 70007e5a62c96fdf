#include "mpi/benchmarks/catalogue.hpp"

#include <cctype>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace verbench::tools::mpi::benchmarks {
namespace {

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

/// Expands to one test per form (blocking, non-blocking, persistent) in each suite that has it.
struct collective_row {
  std::string_view name;
  benchmarks::call call;
  bool in_mpi1;
  bool in_nbc;
  bool in_neighbourhood;
};

// clang-format off
constexpr auto collective_rows = std::to_array<collective_row>({
    // Name                  Call                        MPI1   NBC    Neighbourhood
    {"Allgather",            call::allgather,            true,  true,  true},
    {"Allgatherv",           call::allgatherv,           true,  true,  true},
    {"Allreduce",            call::allreduce,            true,  true,  false},
    {"Alltoall",             call::alltoall,             true,  true,  true},
    {"Alltoallv",            call::alltoallv,            true,  true,  true},
    {"Alltoallw",            call::alltoallw,            false, false, true},
    {"Barrier",              call::barrier,              true,  true,  false},
    {"Bcast",                call::bcast,                true,  true,  false},
    {"Gather",               call::gather,               true,  true,  false},
    {"Gatherv",              call::gatherv,              true,  true,  false},
    {"Reduce",               call::reduce,               true,  true,  false},
    {"Reduce_scatter",       call::reduce_scatter,       true,  true,  false},
    {"Reduce_scatter_block", call::reduce_scatter_block, true,  false, false},
    {"Scatter",              call::scatter,              true,  true,  false},
    {"Scatterv",             call::scatterv,             true,  true,  false},
});

std::vector<test_info> single_rows() {
  using enum suite;
  using enum pattern;
  using enum call;
  using enum peers;
  using enum layout;
  constexpr form persistent = form::persistent;
  constexpr sync_call fence = sync_call::fence;
  constexpr sync_call flush_local = sync_call::flush_local;
  constexpr window_kind create = window_kind::create;
  return {
    {osu, "osu_latency",            ping_pong, send, two,   latency,      {}, "Latency"},
    {osu, "osu_latency_persistent", ping_pong, send, two,   latency,      {.form = persistent}, "Latency Persistent"},
    {osu, "osu_latency_mp",         ping_pong, send, two,   latency,      {.forks = true}, "Multi-process Latency"},
    {osu, "osu_multi_lat",          ping_pong, send, pairs, latency,      {}, "Multi Latency"},
    {osu, "osu_bw",                 stream,    send, two,   bandwidth,    {}, "Bandwidth"},
    {osu, "osu_bw_persistent",      stream,    send, two,   bandwidth,    {.form = persistent}, "Bandwidth Persistent"},
    {osu, "osu_bibw",               stream,    send, two,   bandwidth,    {.counted_messages = 2, .both_ways = true}, "Bi-Directional Bandwidth"},
    {osu, "osu_bibw_persistent",    stream,    send, two,   bandwidth,    {.form = persistent, .counted_messages = 2, .both_ways = true}, "Bi-Directional Bandwidth Persistent"},
    {osu, "osu_mbw_mr",             stream,    send, pairs, message_rate, {}, "Multiple Bandwidth / Message Rate"},

    {osu, "osu_put_latency",     one_sided, put,              two, latency,   {}, "Put Latency"},
    {osu, "osu_get_latency",     one_sided, get,              two, latency,   {}, "Get Latency"},
    {osu, "osu_acc_latency",     one_sided, accumulate,       two, latency,   {}, "Accumulate Latency"},
    {osu, "osu_get_acc_latency", one_sided, get_accumulate,   two, latency,   {.window = create, .sync = sync_call::lock}, "Get_accumulate Latency"},
    {osu, "osu_cas_latency",     one_sided, compare_and_swap, two, latency,   {}, "Compare_and_swap Latency"},
    {osu, "osu_fop_latency",     one_sided, fetch_and_op,     two, latency,   {}, "Fetch_and_op Latency"},
    {osu, "osu_put_bw",          one_sided, put,              two, bandwidth, {}, "Put Bandwidth"},
    {osu, "osu_get_bw",          one_sided, get,              two, bandwidth, {}, "Get Bandwidth"},
    {osu, "osu_put_bibw",        one_sided, put,              two, bandwidth, {.sync = sync_call::pscw, .counted_messages = 2, .both_ways = true}, "Put Bi-directional Bandwidth"},

    {osu, "osu_init",  start_up, none, all, start_time, {}, "Init"},
    {osu, "osu_hello", start_up, none, all, hello,   {}, "Hello World"},

    {imb_mpi1, "PingPong",               ping_pong,  send,         two,   bandwidth},
    {imb_mpi1, "PingPongSpecificSource", ping_pong,  send,         two,   bandwidth,            {.only_if_named = true}},
    {imb_mpi1, "PingPongAnySource",      ping_pong,  send,         two,   bandwidth,            {.any_source = true, .only_if_named = true}},
    {imb_mpi1, "PingPing",               exchange,   send,         two,   bandwidth},
    {imb_mpi1, "PingPingSpecificSource", exchange,   send,         two,   bandwidth,            {.only_if_named = true}},
    {imb_mpi1, "PingPingAnySource",      exchange,   send,         two,   bandwidth,            {.any_source = true, .only_if_named = true}},
    {imb_mpi1, "Sendrecv",               exchange,   sendrecv,     ring,  spread_and_bandwidth, {.counted_messages = 2}},
    {imb_mpi1, "Exchange",               exchange,   send,         ring,  spread_and_bandwidth, {.counted_messages = 4}},
    {imb_mpi1, "Uniband",                stream,     send,         pairs, message_rate,         {.only_if_named = true}},
    {imb_mpi1, "Biband",                 stream,     send,         pairs, message_rate,         {.counted_messages = 2, .both_ways = true, .only_if_named = true}},
    {imb_mpi1, "Reduce_local",           collective, reduce_local, all,   spread},

    {imb_rma, "Unidir_put",        one_sided, put,              two,          bandwidth, {.both_modes = true}},
    {imb_rma, "Unidir_get",        one_sided, get,              two,          bandwidth, {.both_modes = true}},
    {imb_rma, "Bidir_put",         one_sided, put,              two,          bandwidth, {.both_ways = true, .both_modes = true}},
    {imb_rma, "Bidir_get",         one_sided, get,              two,          bandwidth, {.both_ways = true, .both_modes = true}},
    {imb_rma, "Put_local",         one_sided, put,              two,          bandwidth, {.sync = flush_local, .both_modes = true}},
    {imb_rma, "Get_local",         one_sided, get,              two,          bandwidth, {.sync = flush_local, .both_modes = true}},
    {imb_rma, "Accumulate",        one_sided, accumulate,       two,          bandwidth, {.both_modes = true}},
    {imb_rma, "Get_accumulate",    one_sided, get_accumulate,   two,          bandwidth, {.both_modes = true}},
    {imb_rma, "Fetch_and_op",      one_sided, fetch_and_op,     two,          bandwidth, {.both_modes = true}},
    {imb_rma, "Compare_and_swap",  one_sided, compare_and_swap, two,          bandwidth, {.both_modes = true}},
    {imb_rma, "One_put_all",       one_sided, put,              first_to_all, bandwidth},
    {imb_rma, "One_get_all",       one_sided, get,              first_to_all, bandwidth},
    {imb_rma, "Put_all_local",     one_sided, put,              first_to_all, bandwidth, {.sync = flush_local}},
    {imb_rma, "Get_all_local",     one_sided, get,              first_to_all, bandwidth, {.sync = flush_local}},
    {imb_rma, "All_put_all",       one_sided, put,              all,          spread},
    {imb_rma, "All_get_all",       one_sided, get,              all,          spread},
    {imb_rma, "Exchange_put",      one_sided, put,              ring,         spread},
    {imb_rma, "Exchange_get",      one_sided, get,              ring,         spread},
    {imb_rma, "Truly_passive_put", one_sided, put,              two,          passive_target},

    {imb_ext, "Unidir_Put", one_sided,    put,        two,          bandwidth, {.window = create, .sync = fence, .both_modes = true}},
    {imb_ext, "Unidir_Get", one_sided,    get,        two,          bandwidth, {.window = create, .sync = fence, .both_modes = true}},
    {imb_ext, "Bidir_Put",  one_sided,    put,        two,          bandwidth, {.window = create, .sync = fence, .both_ways = true, .both_modes = true}},
    {imb_ext, "Bidir_Get",  one_sided,    get,        two,          bandwidth, {.window = create, .sync = fence, .both_ways = true, .both_modes = true}},
    {imb_ext, "Accumulate", one_sided,    accumulate, all_to_first, spread,    {.window = create, .sync = fence, .both_modes = true}},
    {imb_ext, "Window",     window_setup, put,        ring,         spread,    {.window = create, .sync = fence}},

    {imb_io, "Open_Close", file_setup, write, all, spread},
  };
}

/// Expands to a write test and a read test.
struct file_row {
  char who;
  std::string_view how;
  file_pointer pointer;
};

constexpr auto file_rows = std::to_array<file_row>({
    {'S', "Indv",   file_pointer::individual},
    {'S', "Expl",   file_pointer::explicit_offset},
    {'P', "Indv",   file_pointer::individual},
    {'P', "Expl",   file_pointer::explicit_offset},
    {'P', "Shared", file_pointer::shared},
    {'P', "Priv",   file_pointer::private_file},
    {'C', "Indv",   file_pointer::individual},
    {'C', "Expl",   file_pointer::explicit_offset},
    {'C', "Shared", file_pointer::shared},
});
// clang-format on

void add_osu_forms(const std::string& name, call which, peers who, std::vector<test_info>& tests) {
  const std::string lower = in_lower_case(name);
  const auto add = [&](std::string typed, form how, std::string title) {
    tests.push_back({suite::osu, std::move(typed), pattern::collective, which, who,
                     how == form::nonblocking ? layout::overlap : layout::latency,
                     test_traits{.form = how}, std::move(title)});
  };
  add("osu_" + lower, form::blocking, name + " Latency");
  add("osu_i" + lower, form::nonblocking, "Non-blocking " + name + " Latency");
  if (who == peers::all && which != call::reduce_scatter_block)
    add("osu_" + lower + "_persistent", form::persistent, name + " Persistent Latency");
}

void add_forms(const collective_row& row, std::vector<test_info>& tests) {
  const std::string name(row.name);
  add_osu_forms(name, row.call, peers::all, tests);
  if (row.in_neighbourhood) add_osu_forms("Neighbor_" + name, row.call, peers::neighbours, tests);

  const auto add = [&](suite family, std::string typed, layout columns, test_traits traits) {
    tests.push_back(
        {family, std::move(typed), pattern::collective, row.call, peers::all, columns, traits});
  };
  if (row.in_mpi1) add(suite::imb_mpi1, name, layout::spread, {});
  if (!row.in_nbc) return;
  const std::string nonblocking = 'I' + in_lower_case(name);
  add(suite::imb_nbc, nonblocking, layout::overlap, {.form = form::nonblocking});
  add(suite::imb_nbc, nonblocking + "_pure", layout::spread,
      {.form = form::nonblocking, .only_if_named = true});
}

void add_forms(const file_row& row, std::vector<test_info>& tests) {
  const bool alone = row.who == 'S';
  for (const bool writes : {true, false}) {
    tests.push_back(
        {suite::imb_io, fmt::format("{}_{}_{}", row.who, writes ? "Write" : "Read", row.how),
         pattern::file_transfer, writes ? call::write : call::read,
         alone ? peers::alone : peers::all,
         alone ? layout::bandwidth : layout::spread_and_bandwidth,
         test_traits{
             .pointer = row.pointer, .both_modes = writes, .collective_io = row.who == 'C'}});
  }
}

std::vector<test_info> every_test() {
  std::vector<test_info> tests = single_rows();
  for (const collective_row& row : collective_rows) add_forms(row, tests);
  for (const file_row& row : file_rows) add_forms(row, tests);
  std::vector<test_info> by_suite;
  for (int family = 0; family <= static_cast<int>(suite::imb_io); ++family) {
    std::ranges::copy_if(tests, std::back_inserter(by_suite), [&](const test_info& each) {
      return static_cast<int>(each.suite) == family;
    });
  }
  return by_suite;
}

}  // namespace

std::string test_info::full_name() const {
  return is_osu() ? name : fmt::format("{} {}", name_of(suite), name);
}

std::span<const test_info> catalogue() {
  static const std::vector<test_info> tests = every_test();
  return tests;
}

}  // namespace verbench::tools::mpi::benchmarks
