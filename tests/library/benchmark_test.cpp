// The header as an application uses it, on the embedded device.

#include <future>
#include <memory_resource>
#include <thread>

#include <doctest/doctest.h>

#include <verbench/control/messages.hpp>
#include <verbench/verbench.hpp>

#include "support/text.hpp"

namespace vb = verbench;
using support::has;

namespace {

using write_latency =
    vb::benchmark<vb::test::latency, vb::verb::write, vb::connection::rc, vb::exchange::in_process>;

/// The least that the concept asks for.
class counting_exchange {
 public:
  explicit counting_exchange(vb::exchange::in_process inner) : inner_(std::move(inner)) {}
  void send(std::span<const std::byte> bytes, vb::deadline until) {
    bytes_sent += bytes.size();
    inner_.send(bytes, until);
  }
  std::size_t receive(std::span<std::byte> bytes, vb::deadline until) {
    return inner_.receive(bytes, until);
  }

  std::size_t bytes_sent = 0;

 private:
  vb::exchange::in_process inner_;
};

/// Notes which side was the last to send a barrier. That side left the barrier first.
struct barrier_spy {
  void send(std::span<const std::byte> bytes, vb::deadline until) {
    if (bytes.front() == std::byte{vb::detail::message::barrier::kind}) last_sender = side;
    inner.send(bytes, until);
  }
  std::size_t receive(std::span<std::byte> bytes, vb::deadline until) {
    return inner.receive(bytes, until);
  }

  vb::exchange::in_process inner;
  vb::role side;
  std::atomic<vb::role>& last_sender;
};

/// Counts what is lent and returned. Both ends of a loopback run call it.
class counting_allocator : public std::pmr::memory_resource {
 public:
  std::atomic<std::size_t> lent = 0;
  std::atomic<std::size_t> returned = 0;
  std::atomic<int> held_messages = 0;  ///< Blocks that came back holding the usual pattern.

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    lent += bytes;
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  }
  void do_deallocate(void* start, std::size_t bytes, std::size_t alignment) override {
    returned += bytes;
    if (std::string_view(static_cast<char*>(start), 4) == "\1\2\3\4") ++held_messages;
    std::pmr::new_delete_resource()->deallocate(start, bytes, alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

template <class Exchange>
void check_listen_and_connect() {
  using bench = vb::benchmark<vb::test::latency, vb::verb::write, vb::connection::rc, Exchange>;
  std::promise<std::uint16_t> port;
  auto served = std::async(std::launch::async, [&] {
    return bench::listen(
        {.control_port = 0, .on_listening = [&](std::uint16_t chosen) { port.set_value(chosen); }});
  });
  const vb::result run = bench::connect(
      "localhost", {.size = 64, .iterations = 100, .control_port = port.get_future().get()});
  CHECK(run.exchange == Exchange::name);
  CHECK(run.settings.rdma_cm_queue_pairs == bench::id.rdma_cm);
  CHECK(run.rows.at(0).latency.value().samples == 100);
  CHECK(served.get().rows.at(0).size == 64);
}

template <class Run>
vb::error error_of(Run run) {
  try {
    run();
  } catch (const vb::error& problem) {
    return problem;
  }
  throw std::logic_error("nothing was thrown");
}

}  // namespace

TEST_CASE("every variant that the device has runs in one process") {
  vb::for_each_variant<vb::exchange::in_process>([]<class V>(V) {
    // The embedded device has no DC or SRD. tests/rig runs those.
    if constexpr (V::id.connection != vb::connection_kind::dc &&
                  V::id.connection != vb::connection_kind::srd) {
      // Fixed knobs leave few loops to compile.
      using bench =
          vb::benchmark<typename V::test, typename V::verb, typename V::connection,
                        typename V::exchange, vb::knobs{.post_list = 1, .inline_size = 0}>;
      const vb::result run = bench::loopback({.size = 8, .iterations = 77});
      CHECK(run.variant == V::id);
      CHECK(run.rows.at(0).iterations == 77);
      const vb::traffic& flow = run.rows.at(0).from_client;
      CHECK((is_atomic(V::id.verb) ? flow.atomic_counter == 154 : flow.intact_bytes == 8));
    }
  });
}

TEST_CASE("raw Ethernet runs with no exchange") {
  using bench = vb::benchmark<vb::test::latency, vb::verb::send, vb::connection::raw,
                              vb::exchange::none, vb::knobs{.inline_size = 0}>;
  const vb::mac_address near{2, 0, 0, 0, 1, 1};
  const vb::mac_address far{2, 0, 0, 0, 1, 2};
  std::promise<void> ready;
  auto served = std::async(std::launch::async, [&] {
    return bench::alone(vb::role::server,
                        {.iterations = 20,
                         .frames = {far, near},
                         .on_connected = [&](const vb::result&) { ready.set_value(); }});
  });
  REQUIRE(ready.get_future().wait_for(std::chrono::seconds(10)) == std::future_status::ready);
  CHECK(bench::alone(vb::role::client, {.iterations = 20, .frames = {near, far}}).rows.at(0).size ==
        64);
  CHECK(served.get().rows.at(0).latency.value().samples == 19);
}

TEST_CASE("listen and connect meet over tcp and over rdma_cm") {
  check_listen_and_connect<vb::exchange::tcp>();
  check_listen_and_connect<vb::exchange::rdma_cm>();
}

TEST_CASE("a caller's own exchange carries the control") {
  using bench =
      vb::benchmark<vb::test::latency, vb::verb::write, vb::connection::rc, counting_exchange>;
  auto ends = vb::exchange::in_process::pair();
  counting_exchange near(std::move(ends.first));
  counting_exchange far(std::move(ends.second));
  auto served = std::async(std::launch::async, [&] { return bench::server(far); });
  CHECK(bench::client(near, {.iterations = 10}).exchange == "custom");
  CHECK(served.get().rows.at(0).iterations == 10);
  CHECK(near.bytes_sent > 16);
}

TEST_CASE("the receiving side leaves each barrier first") {
  using bench = vb::benchmark<vb::test::latency, vb::verb::write, vb::connection::rc, barrier_spy>;
  for (const bool reversed : {false, true}) {
    auto ends = vb::exchange::in_process::pair();
    std::atomic<vb::role> last_sender = vb::role::client;
    barrier_spy near{std::move(ends.first), vb::role::client, last_sender};
    barrier_spy far{std::move(ends.second), vb::role::server, last_sender};
    auto served = std::async(std::launch::async, [&] { return bench::server(far); });
    bench::client(near, {.iterations = 10, .reversed = reversed});
    served.get();
    CHECK(last_sender.load() == (reversed ? vb::role::client : vb::role::server));
  }
}

TEST_CASE("knobs that are compiled in take effect, and options cannot contradict them") {
  using bench = vb::benchmark<
      vb::test::bandwidth, vb::verb::write, vb::connection::rc, vb::exchange::in_process,
      vb::knobs{.post_list = 8, .signal_interval = 4, .depth = 32, .inline_size = 64, .size = 48}>;
  for (const std::uint64_t count : {3U, 1001U}) {
    const vb::result run = bench::loopback({.iterations = count});
    CHECK(run.settings.tx_depth == 32);
    CHECK(run.settings.post_list == 8);
    CHECK(run.rows.at(0).from_client.sent == count);
    CHECK(run.rows.at(0).from_client.intact_bytes == 48);
  }
  const vb::error problem = error_of([] { bench::loopback({.size = 100}); });
  CHECK(problem.kind() == vb::failure::bad_usage);
  CHECK(problem.cause() == "`size` 100 differs from the 48 that is compiled in");
}

TEST_CASE("rows are handed over as they come, and a stop token ends the run") {
  std::stop_source stop;
  std::vector<std::uint32_t> sizes;
  const auto on_row = [&](const vb::result&, const vb::row& done) {
    sizes.push_back(done.size);
    if (done.size == 8) stop.request_stop();
  };
  const vb::error problem = error_of([&] {
    write_latency::loopback({.all_sizes = true, .stop = stop.get_token(), .on_row = on_row});
  });
  CHECK(problem.cause() == "interrupted");
  CHECK(sizes == std::vector<std::uint32_t>{2, 4, 8});
}

TEST_CASE("messages live in the memory of a caller's allocator") {
  counting_allocator counted;
  write_latency::loopback({.size = 5000, .iterations = 10, .allocator = &counted});
  CHECK(counted.held_messages == 2);
  CHECK(counted.lent.load() == counted.returned.load());
  const vb::error problem =
      error_of([] { write_latency::loopback({.allocator = std::pmr::null_memory_resource()}); });
  CHECK(problem.cause() == has("the allocator has no"));
}

TEST_CASE("an error has a cause and a remedy") {
  const vb::error problem = error_of([] { write_latency::loopback({.device = "mlx5_9"}); });
  CHECK(problem.kind() == vb::failure::run_failed);
  CHECK(problem.cause() == "no RDMA device is named 'mlx5_9'");
  CHECK(problem.remedy() == has("soft0"));
}
