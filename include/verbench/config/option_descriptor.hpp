#pragma once
// The parts of an entry in the table of options.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include <verbench/config/options.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench {

/// A field of `options` or of a struct within it. Empty for a field that is not a plain value,
/// such as a callback.
using option_field = std::variant<
    std::monostate, options::number options::*, bool options::*, std::string options::*,
    std::vector<std::uint8_t> options::*, std::vector<std::uint32_t> options::*,
    std::vector<std::string> options::*, std::optional<gid> options::*,
    std::optional<rate_cap> options::*, std::optional<link_layer> options::*, bool local_end::*,
    std::optional<ip_address> local_end::*, options::number frame_options::*, bool frame_options::*,
    steering frame_options::*, std::optional<mac_address> frame_options::*,
    std::optional<ip_address> frame_options::*, std::optional<posting_api> options::*,
    std::optional<access_pattern> options::*, std::optional<arrival_process> options::*,
    std::vector<request_class> options::*, std::optional<request_class> options::*,
    std::optional<latency_slo> options::*>;

/// Whose value a server uses.
enum class option_owner : std::uint8_t {
  client,  ///< The client's value replaces the server's.
  either,  ///< The server takes the client's value unless it has its own.
  local    ///< Each side has its own value.
};

struct option_sharing {
  constexpr option_sharing(option_owner decided_by, std::optional<std::uint8_t> slot)
      : owner(decided_by), wire_slot(slot) {}

  option_owner owner;
  std::optional<std::uint8_t> wire_slot;  ///< Its position in a request. Empty if never sent.
};

struct test_set {
  bool latency;
  bool bandwidth;
  bool bursts = false;
  bool flow_rules = false;
};

struct verb_set {
  bool (*contains)(verb_kind);
  std::string_view members;  ///< Completes "applies only to".
  std::string_view others;   ///< Completes "has no effect".
  bool in_mixes = true;      ///< It applies to a mix, if that has any of these verbs.

  /// A server's mix has no verbs until its client has sent them.
  [[nodiscard]] constexpr bool holds(variant_id variant) const {
    if (!variant.is_mix()) return contains(variant.verb);
    return in_mixes &&
           (contains(verb_kind::mix) || variant.mixed == 0 || variant.any_verb(contains));
  }
};

using transport_set = bool (*)(const transport_traits&);

struct protocol_set {
  bool verbench;    ///< The peer is verbench, over a control connection.
  bool perftest;    ///< The peer is stock perftest.
  bool standalone;  ///< There is no control connection.
};

/// Where an option works. The constructor makes an entry state all four sets.
struct option_support {
  constexpr option_support(test_set in_tests, verb_set with_verbs, transport_set over,
                           protocol_set in_protocols)
      : tests(in_tests), verbs(with_verbs), transports(over), protocols(in_protocols) {}

  [[nodiscard]] constexpr bool has(test_kind test, test_mode mode = test_mode::plain) const {
    if (mode != test_mode::plain)
      return mode == test_mode::bursts ? tests.bursts : tests.flow_rules;
    return test == test_kind::latency ? tests.latency : tests.bandwidth;
  }

  test_set tests;
  verb_set verbs;
  transport_set transports;
  protocol_set protocols;
};

/// The values that a number, or each item of a list, may have.
struct option_range {
  std::uint64_t least = 0;
  std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
  /// A value that changes nothing, such as one QP. It is accepted where the option is unsupported.
  std::optional<std::uint64_t> neutral{};
};

/// How the "options" object of a result's JSON records the value that was in force.
struct option_json {
  std::string_view key{};  ///< Empty if it is not recorded.
  std::variant<bool settings::*, std::uint16_t settings::*, std::uint32_t settings::*,
               std::uint64_t settings::*, std::optional<std::uint32_t> settings::*,
               std::optional<std::uint64_t> settings::*, std::vector<std::uint32_t> settings::*>
      setting{};
};

enum class help_section : std::uint8_t {
  device,
  control,
  test,
  queues,
  path,
  frames,
  memory,
  gpu,
  mix,
  output
};

/// The programs' flag for an option.
struct option_flag {
  help_section section{};
  char letter = 0;              ///< 0 for none.
  std::string_view name{};      ///< Without its dashes. Empty if the option has no flag of its own.
  std::string_view argument{};  ///< The value's name in --help. BYTES allows K, M and G.
  std::string_view help{};
  std::string_view alias{};
  /// A program that does not support the flag refuses it, instead of running with a notice.
  bool never_ignored = false;
};

struct option_descriptor {
  option_field field;
  std::string_view name;  ///< As C++ spells the field.
  option_sharing sharing;
  option_support support;
  option_range range;
  option_json json;
  option_flag flag;

  /// Calls `use` once, with this option's field from each of `opts`.
  void visit(const auto& use, auto&... opts) const {
    const auto use_if_held = [&](const auto* member) {
      if (member != nullptr) use(field_in(opts, *member)...);
    };
    // std::visit compiles slowly for so many alternatives.
    [&]<class... Members>(const std::variant<std::monostate, Members...>& any) {
      (use_if_held(std::get_if<Members>(&any)), ...);
    }(field);
  }

  /// The value in `opts`. Empty if it is not set, or if the option is neither a number nor an API.
  [[nodiscard]] options::number number_in(const options& opts) const {
    if (const auto* member = std::get_if<options::number options::*>(&field)) return opts.**member;
    if (field == option_field(&options::posting) && opts.posting)
      return static_cast<std::uint64_t>(*opts.posting);
    const auto* member = std::get_if<options::number frame_options::*>(&field);
    return member != nullptr ? opts.frames.**member : std::nullopt;
  }

  [[nodiscard]] bool is_set(const options& opts) const {
    bool set = false;
    visit([&]<class T>(const T& value) { set = value != T{}; }, opts);
    return set;
  }

  /// Whether `opts` sets this option to something other than its neutral value.
  [[nodiscard]] bool is_requested(const options& opts) const {
    return is_set(opts) && (!range.neutral || number_in(opts) != range.neutral);
  }

  /// The name as a message writes it. See `flag_for_option` in error.hpp.
  [[nodiscard]] std::string quoted_name() const { return '`' + std::string(name) + '`'; }

 private:
  template <class T, class Struct>
  static auto& field_in(auto& opts, T Struct::* member) {
    if constexpr (std::is_same_v<Struct, frame_options>) {
      return opts.frames.*member;
    } else if constexpr (std::is_same_v<Struct, local_end>) {
      return opts.control_end.*member;
    } else {
      return opts.*member;
    }
  }
};

}  // namespace verbench
