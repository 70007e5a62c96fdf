#include "remote/soak_session.hpp"

#include <optional>
#include <utility>
#include <vector>

#include <verbench/session/any_peer.hpp>
#include <verbench/session/native.hpp>

#include "remote/requests.hpp"

namespace verbench::tools {
namespace {

struct counter_request {
  static constexpr std::uint8_t kind = 64;
  bool ends_soak = false;  ///< Such a request gets no answer.
  static void fields(auto& m, auto visit) { visit(m.ends_soak); }
};

struct counter_reading {
  std::string name;
  std::uint64_t value = 0;
  static void fields(auto& m, auto visit) { visit(m.name, m.value); }
};

/// Values, not increases, so that the client can tell what rose while it had no connection.
struct counter_answer {
  static constexpr std::uint8_t kind = 65;
  std::vector<counter_reading> readings;
  static void fields(auto& m, auto visit) { visit(m.readings); }
};

detail::endpoint& connect_for_soak(detail::run_context& context, detail::control_connection& peer) {
  detail::run_plan plan = detail::agree_on_path(context, peer);
  variant_id writes = plan.variant;
  writes.verb = plan.second_verb.emplace(verb_kind::write);
  if (const std::optional<error> lack = detail::vendor_lack(plan.device, writes))
    throw error(*lack);
  detail::endpoint& self = context.set_up(std::move(plan), peer);
  const detail::qp_infos both = detail::connect_qps(self, peer, context.run.local.memory);
  context.run.peer.memory = both.remote.memory;
  context.describe_run(self, both.local.address, both.remote.address);
  peer.barrier();
  return self;
}

void answer_counter_requests(detail::run_context& context, detail::control_connection& client) {
  if (context.variant.id.verb != verb_kind::read || context.opts.reversed ||
      context.opts.bidirectional)
    detail::wire::malformed();
  detail::counter_snapshot counters(connect_for_soak(context, client).plan.device);
  while (!client.expect<counter_request>("the end of an interval").ends_soak) {
    counters = counters.renewed();
    counter_answer answer;
    for (const auto& [name, value] : counters.values()) answer.readings.push_back({name, value});
    client.send(answer);
  }
}

}  // namespace

counter_values soak_connection::read_server_counters() const {
  server.send(counter_request{});
  counter_values values;
  for (counter_reading& each : server.expect<counter_answer>("its counters").readings)
    values.emplace(std::move(each.name), each.value);
  return values;
}

void request_soak(const benchmark_arguments& args, variant_list variants,
                  const std::function<void(const soak_connection&)>& load) {
  const options& opts = args.opts;
  result run;
  detail::run_context context(
      role::client, {detail::find_variant(variants, args.variant), opts, detail::entry::any_setup},
      run);
  detail::control_connection server(
      send_request(args, detail::message::request_kind::soak, "start verbench serve there"), {},
      role::client, opts.stop);
  detail::run_session(context, server, [&] {
    load({connect_for_soak(context, server), server, run});
    server.send(counter_request{.ends_soak = true});
  });
}

void serve_soak(detail::pending_client client, const options& opts, variant_list variants) {
  result run;
  std::optional<detail::run_context> context;
  try {
    context.emplace(role::server,
                    detail::session_args{variants.front(), opts, detail::entry::any_setup}, run);
  } catch (const error& problem) {
    detail::refuse_request(std::move(client), problem);
    throw;
  }
  client.request.purpose = detail::message::request_kind::one_run;
  detail::act_as_server(*context, std::move(client), variants, answer_counter_requests);
}

}  // namespace verbench::tools
