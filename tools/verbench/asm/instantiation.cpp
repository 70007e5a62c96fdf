#include "asm/instantiation.hpp"

#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "asm/variants.hpp"

namespace verbench::tools::inspect {
namespace {

std::string initializer_of(const knobs& fixed) {
  std::vector<std::string> members;
  const auto add = [&](std::string_view member, std::uint32_t value) {
    if (value != run_time) members.push_back(fmt::format(".{} = {}", member, value));
  };
  add("post_list", fixed.post_list);
  add("signal_interval", fixed.signal_interval);
  add("depth", fixed.depth);
  add("inline_size", fixed.inline_size);
  add("size", fixed.size);
  return fmt::format("knobs{{{}}}", fmt::join(members, ", "));
}

std::string_view destination_for(const instantiation& loop) {
  if (loop.variant.connection == connection_kind::ud) return "address_handle";
  return loop.variant.connection == connection_kind::xrc ? "remote_srq" : "qp";
}

std::string poster_of(const instantiation& loop) {
  std::string arguments = fmt::format("verb_kind::{}, {}", name(loop.variant.verb), loop.inlines);
  if (!loop.old_post_send) arguments += fmt::format(", addressed_by::{}", destination_for(loop));
  if (loop.fixed.size != run_time) arguments += fmt::format(", {}", loop.fixed.size);
  return fmt::format("{}_poster<{}>", loop.old_post_send ? "post_send" : "wr", arguments);
}

/// The statements that run the loop. They are the same for two variants that share it.
std::string body_of(const instantiation& loop) {
  const bool sends = loop.does != half::receive;
  const bool receives = loop.does != half::send && consumes_recv(loop.variant.verb);
  const bool shared = receives && loop.variant.connection == connection_kind::xrc;
  const std::string extras = loop.extras ? fmt::format("{}_features", name(loop.variant.test))
                                         : fmt::format("no_features<{}>", shared);

  std::string body;
  if (sends) body += fmt::format("  using poster = {};\n", poster_of(loop));
  body += fmt::format("  using features = {};\n", extras);
  if (loop.variant.test == test_kind::latency)
    return body + "  latency_loop<poster, features>(args, found).run();\n";

  const std::string out = fmt::format("sender<poster, {}>", initializer_of(loop.fixed));
  body += fmt::format("  using out = {};\n", sends ? out : "no_half");
  const std::string in = loop.extras ? "receiver<listed_receives>"
                                     : fmt::format("receiver<single_receives<{}>>", shared);
  body += fmt::format("  using in = {};\n", receives ? in : "no_half");
  return body + "  run_bandwidth<out, in, features>(args, found);\n";
}

/// The loops of one variant that post in one way.
std::vector<instantiation> shapes_of(instantiation loop) {
  if (loop.variant.test == test_kind::latency) return {loop};
  std::vector<instantiation> loops;
  for (const half does : {half::send, half::both, half::receive}) {
    if (does != half::send && !consumes_recv(loop.variant.verb)) continue;
    for (const std::uint32_t post_list : {std::uint32_t{1}, run_time}) {
      loop.does = does;
      loop.fixed.post_list = post_list;
      loops.push_back(loop);
    }
  }
  return loops;
}

}  // namespace

std::string_view name_of(half does) {
  if (does == half::both) return "both";
  return does == half::send ? "send" : "receive";
}

std::string_view posting_api_of(const instantiation& loop) {
  return loop.old_post_send ? "ibv_post_send" : "ibv_wr_*";
}

std::string title_of(const instantiation& loop) {
  std::vector<std::string> parts;
  if (loop.variant.test == test_kind::bandwidth) {
    parts.push_back(loop.does == half::both ? "both halves"
                                            : fmt::format("the {} half", name_of(loop.does)));
  }
  if (loop.does != half::receive) {
    parts.emplace_back(posting_api_of(loop));
    parts.emplace_back(loop.inlines ? "inline" : "not inline");
    parts.push_back(initializer_of(loop.fixed));
  }
  if (loop.extras) parts.emplace_back("with the extras");
  return fmt::format("{}: {}", variant_name(loop.variant), fmt::join(parts, ", "));
}

std::vector<instantiation> lean_loops(std::span<const variant_id> variants) {
  std::vector<instantiation> loops;
  std::set<std::string> bodies;
  const auto add_new = [&](const instantiation& posting) {
    for (const instantiation& loop : shapes_of(posting)) {
      if (bodies.insert(body_of(loop)).second) loops.push_back(loop);
    }
  };
  for (const variant_id variant : variants) {
    for (const bool old_post_send : {false, true}) {
      add_new({.variant = variant, .old_post_send = old_post_send});
      if (!is_read_or_atomic(variant.verb))
        add_new({.variant = variant, .old_post_send = old_post_send, .inlines = true});
    }
  }
  return loops;
}

std::string source_for(std::span<const instantiation> loops) {
  std::set<std::string_view> headers{"features/policy"};
  for (const instantiation& loop : loops) {
    if (loop.variant.test == test_kind::latency) {
      headers.insert("latency");
    } else {
      headers.insert({"bandwidth", "receiver", "sender"});
    }
  }
  std::string source;
  for (const std::string_view header : headers)
    source += fmt::format("#include <verbench/kernel/{}.hpp>\n", header);
  source += "\nnamespace verbench::detail {\n\n";
  for (std::size_t i = 0; i < loops.size(); ++i) {
    source += fmt::format(
        "// {}\nextern \"C\" void {}(const loop_args& args, loop_result& found) {{\n{}}}\n\n",
        title_of(loops[i]), entry_symbol(i), body_of(loops[i]));
  }
  return source + "}  // namespace verbench::detail\n";
}

std::string entry_symbol(std::size_t index) { return fmt::format("run_loop_{}", index); }

}  // namespace verbench::tools::inspect
