#include "softnic/transport/node.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <filesystem>

#include "softnic/model/rules.hpp"

namespace softnic {
namespace {

/// Address space only: pages appear as they are touched.
constexpr std::size_t node_bytes = std::size_t{2} << 30;
// The largest page size, so freed blocks are whole pages.
constexpr std::size_t page_bytes = 65536;
constexpr std::uint64_t this_layout = (std::uint64_t{1} << 32) | sizeof(node_header);

descriptor open_named(const std::string& name, int (*action)(int, const sockaddr*, socklen_t)) {
  const std::string path = "verbench-softnic/" + std::to_string(::geteuid()) + "/" + name;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + path.size());
  descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket && action(socket.get(), reinterpret_cast<sockaddr*>(&address), length) == 0)
    return socket;
  const int code = errno;
  socket = descriptor();
  errno = code;
  return socket;
}

std::string name_of(std::uint32_t number) { return "softnic-" + std::to_string(number); }

std::string fd_folder(pid_t process) { return "/proc/" + std::to_string(process) + "/fd/"; }

descriptor open_memory_of(pid_t owner, std::uint32_t number) {
  const std::string wanted = "/memfd:" + name_of(number) + " (deleted)";
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(fd_folder(owner), gone), end; entry != end;
       entry.increment(gone)) {
    if (std::filesystem::read_symlink(*entry, gone) == wanted)
      return descriptor(::open(entry->path().c_str(), O_RDWR | O_CLOEXEC));
  }
  return descriptor();
}

bool is_hung_up(const descriptor& socket) {
  pollfd events{socket.get(), 0, 0};
  return ::poll(&events, 1, 0) > 0;
}

std::size_t block_size(std::size_t bytes) {
  return std::bit_ceil(std::max<std::size_t>(bytes, 512));
}

}  // namespace

descriptor bind_name(const std::string& name) { return open_named(name, ::bind); }
descriptor connect_name(const std::string& name) { return open_named(name, ::connect); }

pid_t trusted_peer(const descriptor& socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) return 0;
  return peer.uid == ::geteuid() ? peer.pid : 0;
}

node::node(std::uint32_t number, pid_t owner, descriptor socket, descriptor memory)
    : number_(number),
      owner_(owner),
      socket_(std::move(socket)),
      memory_(std::move(memory)),
      heap_top_(((sizeof(node_header) / page_bytes) + 1) * page_bytes) {
  void* base = ::mmap(nullptr, node_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0);
  if (base == MAP_FAILED) return;
  ::madvise(base, node_bytes, MADV_DONTDUMP);
  base_ = static_cast<std::byte*>(base);
}

node::~node() {
  if (base_ != nullptr) ::munmap(base_, node_bytes);
}

std::shared_ptr<node> node::create() {
  // Peers move bytes with process_vm_writev, which Yama otherwise allows only to our ancestors.
  // The kernel still requires the same user.
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);

  // The limit holds for a file in memory too, and going over it raises SIGXFSZ.
  if (rlimit size{}; ::getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur < node_bytes)
    return null_with(EFBIG);

  // Starting from the pid keeps a dead node's number from being reused at once.
  const auto first = static_cast<std::uint32_t>(::getpid());
  for (std::uint32_t tried = 0; tried < max_nodes - 1; ++tried) {
    const std::uint32_t number = 1 + ((first + tried) % (max_nodes - 2));
    descriptor socket = bind_name(name_of(number));
    if (!socket && errno == EADDRINUSE) continue;
    descriptor memory(::memfd_create(name_of(number).c_str(), MFD_CLOEXEC));
    if (!socket || !memory || ::ftruncate(memory.get(), node_bytes) != 0) return nullptr;
    auto created = std::make_shared<node>(number, ::getpid(), std::move(socket), std::move(memory));
    if (created->base_ == nullptr) return null_with(ENOMEM);
    created->header().layout = this_layout;
    created->header().lock.initialise();
    // Peers see POLLHUP when the node ends, even on a connection that was never accepted.
    if (::listen(created->socket_.get(), SOMAXCONN) != 0) return nullptr;
    return created;
  }
  return null_with(EMFILE);
}

std::shared_ptr<node> node::attach(std::uint32_t number) {
  errno = 0;
  std::shared_ptr<node> found = try_attach(number);
  if (!found) explain_unreached_peer();
  return found;
}

std::shared_ptr<node> node::try_attach(std::uint32_t number) {
  descriptor socket = connect_name(name_of(number));
  const pid_t owner = socket ? trusted_peer(socket) : 0;
  if (owner == 0) return nullptr;
  descriptor memory = open_memory_of(owner, number);
  if (!memory) return nullptr;
  auto found = std::make_shared<node>(number, owner, std::move(socket), std::move(memory));
  found->memory_ = descriptor();
  return found->base_ != nullptr && found->header().layout == this_layout ? found : nullptr;
}

bool node::alive() {
  const steady::time_point now = steady::now();
  if (now < trusted_until_.load()) return true;
  if (is_hung_up(socket_)) return false;
  trusted_until_ = now + std::chrono::milliseconds(10);
  return true;
}

void node::close_dead_connections() {
  std::erase_if(connections_, is_hung_up);
  while (descriptor caller{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    if (!is_hung_up(caller)) connections_.push_back(std::move(caller));
  }
}

void node::signal(int owners_fd, const void* record, std::size_t size) const {
  // Opened for reading too, so that a reader's death cannot raise SIGPIPE.
  const std::string path = fd_folder(owner_) + std::to_string(owners_fd);
  const descriptor pipe(::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = ::write(pipe.get(), record, size);
}

offset node::allocate(std::size_t bytes) {
  const std::size_t size = block_size(bytes);
  const std::scoped_lock lock(heap_mutex_);
  offset start = 0;
  if (std::vector<offset>& spare = free_blocks_[size]; !spare.empty()) {
    start = spare.back();
    spare.pop_back();
  } else {
    const std::size_t alignment = std::min(size, page_bytes);
    start = (heap_top_ + alignment - 1) / alignment * alignment;
    if (start + size > node_bytes) return 0;
    heap_top_ = start + size;
  }
  lock_failures_at_allocation_[start] = header().lock.failures();
  return start;
}

void node::free(offset where, std::size_t bytes) {
  const std::size_t size = block_size(bytes);
  const std::scoped_lock lock(heap_mutex_);
  if (lock_failures_at_allocation_.at(where) != header().lock.failures()) return;
  if (size < page_bytes || ::madvise(base_ + where, size, MADV_REMOVE) != 0)
    std::memset(base_ + where, 0, size);
  free_blocks_[size].push_back(where);
}

}  // namespace softnic
