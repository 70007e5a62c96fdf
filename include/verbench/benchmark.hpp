#pragma once

#include <concepts>
#include <string>
#include <utility>

#include <verbench/config/options.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/kernel/dispatch.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/session/entry.hpp>
#include <verbench/variant/knob_rules.hpp>
#include <verbench/variant/rule.hpp>

#ifndef VERBENCH_SEPARATE_PROTOCOL
#include <verbench/session/entry_definitions.hpp>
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

  /// Runs as the client of the server on `host`, which may start up to 10 s later by default.
  static result connect(const std::string& host, const options& opts = {})
    requires requires { typename Exchange::listener; }
  {
    return run(detail::entry::client, opts,
               [&](const options& own) { return detail::connect_to<Exchange>(host, own); });
  }

  /// Waits for one client, and runs what it asks for.
  static result listen(const options& opts = {})
    requires requires { typename Exchange::listener; }
  {
    return run(detail::entry::listen, opts, [&] {
      return detail::any_listener_of(detail::listener_for<typename Exchange::listener>(opts));
    });
  }

  /// Runs both ends in this process, and returns the client's result.
  static result loopback(const options& opts = {})
    requires std::same_as<Exchange, exchange::in_process>
  {
    return run(detail::entry::loopback, opts);
  }

  /// Runs as the client over an exchange that is connected already.
  static result client(Exchange& link, const options& opts = {}) {
    return run(detail::entry::client, opts,
               [&](const options&) { return detail::channel_over(link); });
  }

  /// Runs as the server over an exchange that is connected already.
  static result server(Exchange& link, const options& opts = {}) {
    return run(detail::entry::server, opts, detail::channel_over(link));
  }

  /// Runs one end of raw Ethernet, between the addresses in `opts.frames`. Start the server first.
  static result standalone(role side, const options& opts)
    requires std::same_as<Exchange, exchange::none>
  {
    return run(detail::entry::standalone, opts, side);
  }

  /// Another name for `standalone`.
  static result alone(role side, const options& opts)
    requires std::same_as<Exchange, exchange::none>
  {
    return standalone(side, opts);
  }

  /// This variant as a value, for a program that chooses among variants at run time.
  static constexpr compiled_variant compiled() { return detail::compile<id, Fixed>(); }

 private:
  /// Names only this connection type, so that a header-only program compiles no other's set-up.
  static detail::transport_setup own_setup(connection_kind /*kind*/) {
#ifdef VERBENCH_SEPARATE_PROTOCOL
    return detail::entry::any_setup(id.connection);
#else
    return detail::setup_for<id.connection>;
#endif
  }

  template <class... Args>
  static result run(auto& entry_point, const options& opts, Args&&... args) {
    result made;
    entry_point({compiled(), opts, own_setup}, std::forward<Args>(args)..., made);
    return made;
  }
};

}  // namespace verbench
