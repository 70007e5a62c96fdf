// Sends verbench's control messages over a channel that the application provides, instead of TCP.
// In this example the channel is two byte queues in memory, one for each direction.

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>

#include <verbench/verbench.hpp>

namespace vb = verbench;

namespace {

struct mailbox {
  std::mutex mutex;
  std::condition_variable filled;
  std::deque<std::byte> bytes;
};

class mail {
 public:
  static constexpr std::string_view name = "mail";

  mail(mailbox& inbox, mailbox& outbox) : inbox_(inbox), outbox_(outbox) {}

  /// Must send all of `bytes`.
  void send(std::span<const std::byte> bytes, vb::deadline /*until*/) {
    const std::scoped_lock lock(outbox_.mutex);
    outbox_.bytes.insert(outbox_.bytes.end(), bytes.begin(), bytes.end());
    outbox_.filled.notify_one();
  }

  /// Returns the number of bytes read as soon as any are available, or 0 at the deadline.
  std::size_t receive(std::span<std::byte> into, vb::deadline until) {
    std::unique_lock lock(inbox_.mutex);
    inbox_.filled.wait_until(lock, until, [&] { return !inbox_.bytes.empty(); });
    const std::size_t count = std::min(into.size(), inbox_.bytes.size());
    const auto end = inbox_.bytes.begin() + static_cast<std::ptrdiff_t>(count);
    std::copy(inbox_.bytes.begin(), end, into.begin());
    inbox_.bytes.erase(inbox_.bytes.begin(), end);
    return count;
  }

 private:
  mailbox& inbox_;
  mailbox& outbox_;
};

using read_latency = vb::benchmark<vb::test::latency, vb::verb::read, vb::connection::rc, mail>;

}  // namespace

int main() try {
  mailbox to_client;
  mailbox to_server;
  mail near(to_client, to_server);
  mail far(to_server, to_client);
  auto served = std::async(std::launch::async, [&] { return read_latency::server(far); });
  const vb::result run = read_latency::client(near, {.size = 64});
  served.get();
  fmt::print("median {:.2f} us, with control by {}\n", run.rows[0].latency->median_us,
             run.exchange);
} catch (const vb::error& problem) {
  fmt::print(stderr, "{}\n", problem.what());
  return 1;
}
