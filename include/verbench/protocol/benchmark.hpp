#pragma once

#include <concepts>
#include <string>

#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/kernel/dispatch.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/protocol/alone.hpp>
#include <verbench/protocol/options.hpp>
#include <verbench/protocol/roles.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/rule.hpp>

namespace verbench {

/// One variant of the benchmark. Each call is a whole run: it returns the result or throws `error`.
template <test_tag Test, verb_tag Verb, connection_tag Connection, class Exchange,
          knobs Fixed = knobs{}>
  requires control_exchange<Exchange> || std::same_as<Exchange, exchange::none>
class benchmark : detail::must_be_legal<variant<Test, Verb, Connection, Exchange>::id> {
 public:
  static constexpr variant_id id = variant<Test, Verb, Connection, Exchange>::id;

  /// Runs as the client of the server on `host`, which may start up to 10 s later.
  static result connect(const std::string& host, const options& given = {})
    requires requires { typename Exchange::listener; }
  {
    result run;
    detail::station here(role::client, compiled(), given, run);
    detail::greet_and_act_as_client(here, detail::dial<Exchange>(host, given));
    return run;
  }

  /// Waits for one client, and runs what it asks for.
  static result listen(const options& given = {})
    requires requires { typename Exchange::listener; }
  {
    return serve(given, [&] {
      return detail::await_client(detail::listener_for<typename Exchange::listener>(given), given);
    });
  }

  /// Runs both ends in this process, and returns the client's result.
  static result loopback(const options& given = {})
    requires std::same_as<Exchange, exchange::in_process>
  {
    result run;
    detail::run_loopback(compiled(), given, run);
    return run;
  }

  /// Runs as the client over an exchange that is connected already.
  static result client(Exchange& link, const options& given = {}) {
    result run;
    detail::station here(role::client, compiled(), given, run);
    detail::greet_and_act_as_client(here, detail::channel_over(link));
    return run;
  }

  /// Runs as the server over an exchange that is connected already.
  static result server(Exchange& link, const options& given = {}) {
    return serve(given, [&] { return detail::hear_out(detail::channel_over(link), given); });
  }

  /// Runs one end of raw Ethernet, between the addresses in `given.frames`. Start the server first.
  static result alone(role side, const options& given)
    requires std::same_as<Exchange, exchange::none>
  {
    result run;
    detail::run_alone(side, compiled(), given, run);
    return run;
  }

 private:
  static detail::compiled_variant compiled() { return detail::compile<id, Fixed>(); }

  static result serve(const options& given, const std::function<detail::visitor()>& await_client) {
    const detail::compiled_variant only = compiled();
    result run;
    detail::station here(role::server, only, given, run);
    detail::act_as_server(here, await_client(), {&only, 1});
    return run;
  }
};

}  // namespace verbench
