// verbench serve with several clients at once.

#include <verbench/control/accept.hpp>
#include <verbench/exchange/tcp.hpp>

#include "nics/rails.hpp"
#include "suite/lasting.hpp"

namespace programs {
namespace {

struct waiting_client {
  waiting_client(const lasting_server& server, const std::string& flags)
      : running(server.client("ib_write_bw -e -D 100 " + flags)) {
    running.await_output("#bytes");
  }
  process running;
};

/// Answers one client's hello with `hello`, and its request with `answer` if there is one.
finished against_a_server_that(std::string_view hello,
                               const std::optional<verbench::error>& answer) {
  namespace detail = verbench::detail;
  const verbench::exchange::tcp::listener listener(0, {verbench::parse_ip("127.0.0.1")});
  process client(rails() +
                 ours("ib_write_bw -d all 127.0.0.1 -p " + std::to_string(listener.port())));
  std::optional<verbench::exchange::tcp> link = listener.accept(detail::after(30s));
  REQUIRE(link);
  link->send(std::as_bytes(std::span(hello)), detail::after(5s));
  if (answer) link->send(detail::frame_of(detail::message::failed::of(*answer)), detail::after(5s));
  return client.wait();
}

}  // namespace

TEST_CASE("serve takes a client on each NIC, and says that a NIC in use is busy") {
  for (const command& host : {rails(), joined_rails()}) {
    const lasting_server server("--bind 127.0.0.1", host);
    const waiting_client first(server, "-d soft1");
    const finished beside = run(server.client("ib_write_bw -n 5 -d soft0"));
    CHECK_MESSAGE(beside.exit_code == 0, beside.err);
    for (const std::string flags : {"-d soft1", "-d soft0,soft1"}) {
      const finished second = run(server.client("ib_write_bw -n 5 " + flags));
      CHECK(second.exit_code == 1);
      CHECK(cause_in(second) == has("ib_write_bw: the server is busy with write bandwidth over RC "
                                    "for 127.0.0.1 on soft1"));
    }
    CHECK(run(server.client("ib_write_bw -n 5 -d ^soft1")).exit_code == 0);
  }
}

TEST_CASE("serve's limits hold for all its clients together") {
  for (const std::string limit : {"--max-qps 5", "--max-memory 4M", "--max-clients 1"}) {
    const lasting_server server("--bind 127.0.0.1 " + limit, rails());
    const std::string flags = "-s 1M -t 4 -q 3 ";
    const waiting_client first(server, flags + "-d soft1");
    const finished second = run(server.client("ib_write_bw -n 5 -d soft0 " + flags));
    CHECK(second.exit_code == 1);
    CHECK(second.err == has("ib_write_bw: the server is busy with"));
    CHECK(second.err == has(words(limit).front()));
  }
}

TEST_CASE("a run on several NICs that can never fit is bad usage, and the server is not busy") {
  const lasting_server server("--bind 127.0.0.1 --max-qps 6 --max-clients 3", rails());
  for (const auto& [flags, cause] :
       {std::pair{"-d soft0,soft1 -q 4", "needs 8 queue pairs on 2 NICs, and it allows 6"},
        {"-d all", "needs 8 NICs at once, and it allows 3"}}) {
    const finished refused = run(server.client(std::string("ib_write_bw -n 5 ") + flags));
    CHECK(refused.exit_code == 2);
    CHECK(refused.err == has(cause));
  }
  const finished fits = run(server.client("ib_write_bw -n 5 -d soft0,soft1,soft2 -q 2"));
  CHECK_MESSAGE(fits.exit_code == 0, fits.err);
}

TEST_CASE("clients that wait for room do not delay the next one") {
  namespace detail = verbench::detail;
  using detail::message::request_kind;
  lasting_server server("--bind 127.0.0.1", rails());
  const waiting_client first(server, "-d soft1");
  std::vector<verbench::exchange::tcp> links;
  const auto ask_for = [&](request_kind purpose) {
    links.push_back(verbench::exchange::tcp::connect(
        "127.0.0.1", static_cast<std::uint16_t>(std::stoi(server.port()))));
    links.back().send(detail::hello_bytes(), detail::after(5s));
    links.back().send(detail::frame_of(detail::message::request{{}, {}, purpose, {}}),
                      detail::after(5s));
  };
  // Each search waits for every NIC. An unknown request is logged as soon as it is accepted.
  constexpr std::size_t searches = 4;
  for (std::size_t i = 0; i < searches; ++i) ask_for(request_kind::series_of_runs);
  ask_for(static_cast<request_kind>(200));
  REQUIRE(eventually([&] { return lines(server.running.err()).size() > searches; }));
  const std::string log = server.running.err();
  CHECK(lines(log).back() == has("the server is busy"));
  CHECK(log == has("too old"));
}

TEST_CASE("a stock or older server is refused by name") {
  const finished stock = against_a_server_that({"6.06\0\0\0\0\0\0\0\0\0\0\0\0", 16}, {});
  CHECK(stock.exit_code == 2);
  CHECK(stock.err == has("stock perftest, which cannot pair NICs"));
  const finished older = against_a_server_that(
      verbench::detail::hello_message,
      verbench::error(verbench::failure::bad_usage,
                      "the client needs many runs, and the server is a benchmark that makes one"));
  CHECK(older.exit_code == 77);
  CHECK(older.err == has("too old to pair NICs"));
}

}  // namespace programs
