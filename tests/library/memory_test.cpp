// Whole runs on memory that the CPU cannot access, as a GPU's is. A stray access would crash.

#include <sys/mman.h>

#include <cstring>
#include <memory>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/any_benchmark.hpp>
#include <verbench/benchmark.hpp>
#include <verbench/setup/transport/connected.hpp>

namespace memory_test {
namespace {

using namespace verbench;          // NOLINT(google-build-using-namespace)
using namespace verbench::detail;  // NOLINT(google-build-using-namespace)

/// Its addresses are PROT_NONE. The bytes are elsewhere, and only the MR and the copies reach them.
class device_buffer final : public buffer {
 public:
  device_buffer(std::size_t bytes, bool copies_in)
      : buffer({static_cast<std::byte*>(
                    ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
                bytes}),
        hidden_(host_buffer(bytes)),
        copies_in_(copies_in) {}
  ~device_buffer() override { ::munmap(whole().data(), whole().size()); }

  [[nodiscard]] bool cpu_accessible() const override { return false; }
  [[nodiscard]] ibv_mr* register_range(ibv_pd* pd, range part, unsigned access) const override {
    return ibv_reg_mr_iova2(pd, bytes_of(part), part.size(), address_of(part.data()), access);
  }
  void clear(range part) const override { std::memset(bytes_of(part), 0, part.size()); }

 private:
  void copy_in(range to, const std::byte* from) const override {
    if (copies_in_) std::memcpy(bytes_of(to), from, to.size());
  }
  void copy_out(std::byte* to, range from) const override {
    std::memcpy(to, bytes_of(from), from.size());
  }
  [[nodiscard]] std::byte* bytes_of(range part) const {
    return hidden_->whole().data() + (part.data() - whole().data());
  }

  std::unique_ptr<buffer> hidden_;
  bool copies_in_;
};

template <bool CopiesIn>
transport_setup with_device_memory(connection_kind kind) {
  transport_setup setup = entry::any_setup(kind);
  setup.create = [](endpoint& self, peer_monitor& peer) {
    const std::size_t bytes = self.payload.memory().whole().size();
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | remote_access_of(self.plan.variant.verb);
    self.payload = {self.pd.get(), bytes, access, std::make_unique<device_buffer>(bytes, CopiesIn)};
    create_qps(self, peer);
  };
  return setup;
}

template <class Test, class Verb, bool CopiesIn = true>
result run_on_device_memory(bool validates) {
  // The same knobs as in benchmark_test.cpp, so that no more loops are compiled.
  using bench = benchmark<Test, Verb, connection::rc, exchange::in_process,
                          knobs{.post_list = 1, .inline_size = 0}>;
  const options opts{.size = 8, .iterations = 50, .data_validation = validates};
  result run;
  entry::loopback({bench::compiled(), opts, with_device_memory<CopiesIn>}, run);
  return run;
}

template <class Test, class Verb>
traffic traffic_on_device_memory(bool validates) {
  return run_on_device_memory<Test, Verb>(validates).rows.at(0).from_client;
}

TEST_CASE("all filling, clearing and checking goes through the buffer interface") {
  for (const bool validates : {false, true}) {
    CAPTURE(validates);
    CHECK(traffic_on_device_memory<test::bandwidth, verb::write>(validates).intact_bytes == 8);
    CHECK(traffic_on_device_memory<test::bandwidth, verb::read>(validates).intact_bytes == 8);
    CHECK(traffic_on_device_memory<test::latency, verb::send>(validates).intact_bytes == 8);
    CHECK(traffic_on_device_memory<test::bandwidth, verb::fetch_add>(validates).atomic_counter ==
          100);
  }
}

TEST_CASE("the check of the data stays on for memory that the CPU cannot access") {
  const auto run_with_lost_copies = run_on_device_memory<test::bandwidth, verb::write, false>;
  CHECK_THROWS_WITH(run_with_lost_copies(false), doctest::Contains("data did not arrive"));
  CHECK_THROWS_WITH(run_with_lost_copies(true), doctest::Contains("never landed"));
}

}  // namespace
}  // namespace memory_test
