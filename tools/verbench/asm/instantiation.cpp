#include "asm/instantiation.hpp"

#include <array>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace verbench::tools::assembly {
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

/// As `with_backend` chooses, on a device that has extended CQs.
bool uses_start_poll(const instantiation& loop) {
  return loop.variant.test == test_kind::latency && loop.posting == posting_api::wr &&
         !loop.extras && !loop.keep_locks;
}

std::string poster_of(const instantiation& loop) {
  constexpr std::array addressings{"qp", "address_handle", "remote_srq", "dc_target"};
  const std::string_view verb = name(loop.variant.verb);
  const std::string size = loop.fixed.size == run_time ? "" : fmt::format(", {}", loop.fixed.size);
  if (loop.posting == posting_api::post_send)
    return fmt::format("post_send_poster<verb_kind::{}{}>", verb, size);
  if (loop.posting == posting_api::direct) {
    return fmt::format("direct_poster<verb_kind::{}, {}, {}{}>", verb, loop.inlines,
                       loop.variant.transport().addressing != addressed_by::qp, size);
  }
  const auto to = static_cast<std::size_t>(loop.variant.transport().addressing);
  return fmt::format("wr_poster<verb_kind::{}, {}, addressed_by::{}{}>", verb, loop.inlines,
                     addressings.at(to), size);
}

/// The statements that run the loop. Two variants that share a loop get the same text.
std::string body_of(const instantiation& loop) {
  const std::string_view test = name(loop.variant.test);
  const bool latency = loop.variant.test == test_kind::latency;
  const bool direct = loop.posting == posting_api::direct;
  const bool sends = loop.does != half::receive;
  const bool receives = loop.does != half::send && consumes_recv(loop.variant.verb);
  const bool srq = receives && loop.variant.transport().srq == srq_use::always;

  std::string body;
  const auto alias = [&](std::string_view type, std::string_view value) {
    body += fmt::format("  using {} = {};\n", type, value);
  };
  if (sends) alias("posting", poster_of(loop));
  if (receives || latency) {
    const std::string_view post = direct ? "mlx5::post_recv_directly" : "post_recv_by_verbs";
    alias("receiving",
          loop.extras ? fmt::format("list_recv_poster<{}>", post)
                      : fmt::format("single_recv_poster<test_kind::{}, {}, {}>", test, srq, post));
  }
  const std::string_view by_verbs = uses_start_poll(loop) ? "start_poll_poller" : "poll_cq_poller";
  alias("polling", direct ? "direct_poller" : by_verbs);
  alias("features", fmt::format("{}_features", loop.extras ? test : "no"));
  if (latency)
    return body + "  latency_loop<posting, receiving, polling, features>(args, found).run();\n";
  alias("out", sends ? fmt::format("sender<posting, polling, {}>", initializer_of(loop.fixed))
                     : "no_half");
  alias("in", receives ? "receiver<receiving, polling>" : "no_half");
  return body + "  run_bandwidth<out, in, features>(args, found);\n";
}

/// The loops that differ from `loop` only in their halves and in having lists.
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
  if (loop.posting == posting_api::direct) return "direct";
  return loop.posting == posting_api::post_send ? "ibv_post_send" : "ibv_wr_*";
}

std::string_view polling_api_of(const instantiation& loop) {
  if (loop.posting == posting_api::direct) return "direct";
  return uses_start_poll(loop) ? "ibv_start_poll" : "ibv_poll_cq";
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
  if (loop.posting != posting_api::direct || loop.does == half::receive)
    parts.emplace_back(polling_api_of(loop));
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
  const auto add_inline_and_not = [&](instantiation posting) {
    add_new(posting);
    posting.inlines = true;
    if (!is_read_or_atomic(posting.variant.verb)) add_new(posting);
  };
  for (const variant_id variant : variants) {
    add_inline_and_not({.variant = variant});
    add_inline_and_not({.variant = variant, .keep_locks = true});
    if (!variant.transport().needs_wr_api(variant.verb))
      add_new({.variant = variant, .posting = posting_api::post_send});
    if (variant.transport().posts_directly)
      add_inline_and_not({.variant = variant, .posting = posting_api::direct});
  }
  return loops;
}

std::string source_for(std::span<const instantiation> loops) {
  std::set<std::string_view> headers;
  for (const instantiation& loop : loops) {
    headers.insert(loop.extras ? "features/policy" : "features/no_features");
    if (loop.posting == posting_api::direct) headers.insert({"mlx5/poller", "mlx5/poster"});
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

}  // namespace verbench::tools::assembly
