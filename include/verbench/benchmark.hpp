#pragma once

#include <concepts>
#include <string>

#include <verbench/config/options.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/kernel/dispatch.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/session/entry.hpp>
#include <verbench/variant/knob_rules.hpp>
#include <verbench/variant/rule.hpp>

#ifndef VERBENCH_SEPARATE_PROTOCOL
#include <verbench/implementation.hpp>
#endif

namespace verbench {

/// One variant of the benchmark. Each call is a whole run: it returns the result or throws `error`.
template <test_tag Test, verb_tag Verb, connection_tag Connection, class Exchange,
          knobs Fixed = knobs{}>
  requires control_exchange<Exchange> || std::same_as<Exchange, exchange::none>
class benchmark : detail::must_be_legal<variant<Test, Verb, Connection, Exchange>::id>,
                  detail::must_suit<variant<Test, Verb, Connection, Exchange>::id, Fixed> {
 public:
  static constexpr variant_id id = variant<Test, Verb, Connection, Exchange>::id;

  /// Runs as the client of the server on `host`, which may start up to 10 s later.
  static result connect(const std::string& host, const options& opts = {})
    requires requires { typename Exchange::listener; }
  {
    return detail::entry::client(compiled(), opts,
                                 [&] { return detail::connect_to<Exchange>(host, opts); });
  }

  /// Waits for one client, and runs what it asks for.
  static result listen(const options& opts = {})
    requires requires { typename Exchange::listener; }
  {
    return detail::entry::listen(compiled(), opts, [&] {
      return detail::any_listener_of(detail::listener_for<typename Exchange::listener>(opts));
    });
  }

  /// Runs both ends in this process, and returns the client's result.
  static result loopback(const options& opts = {})
    requires std::same_as<Exchange, exchange::in_process>
  {
    return detail::entry::loopback(compiled(), opts);
  }

  /// Runs as the client over an exchange that is connected already.
  static result client(Exchange& link, const options& opts = {}) {
    return detail::entry::client(compiled(), opts, [&] { return detail::channel_over(link); });
  }

  /// Runs as the server over an exchange that is connected already.
  static result server(Exchange& link, const options& opts = {}) {
    return detail::entry::server(compiled(), opts, detail::channel_over(link));
  }

  /// Runs one end of raw Ethernet, between the addresses in `given.frames`. Start the server first.
  static result alone(role side, const options& opts)
    requires std::same_as<Exchange, exchange::none>
  {
    return detail::entry::alone(compiled(), opts, side);
  }

  /// This variant as a value, for a program that chooses among variants at run time.
  static constexpr compiled_variant compiled() { return detail::compile<id, Fixed>(); }
};

}  // namespace verbench
