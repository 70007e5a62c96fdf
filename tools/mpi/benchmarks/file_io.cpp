// The operations of IO tests, and the opening and closing of a file.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "mpi/benchmarks/loops.hpp"

namespace verbench::tools::mpi::level {
namespace {

/// An open file. Unlike the rest of MPI, its calls return their errors.
class mpi_file {
 public:
  mpi_file(MPI_Comm among, std::string path, int more_modes)
      : path_(std::move(path)), comm_(among) {
    check(MPI_File_open(among, path_.c_str(), MPI_MODE_CREATE | MPI_MODE_RDWR | more_modes,
                        MPI_INFO_NULL, &handle_),
          "open");
  }
  mpi_file(const mpi_file&) = delete;
  mpi_file& operator=(const mpi_file&) = delete;
  ~mpi_file() {
    if (!is_failing_alone()) MPI_File_close(&handle_);
  }

  [[nodiscard]] MPI_File get() const { return handle_; }

  void check(int code, std::string_view action) const {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> reason{};
    int length = 0;
    MPI_Error_string(code, reason.data(), &length);
    std::ranges::replace(reason, '\n', ' ');
    throw_failure(fmt::format("cannot {} '{}': {}", action, path_, reason.data()));
  }

  /// A full disk may show only as a short count.
  void check_whole(int code, const MPI_Status& done, std::size_t bytes,
                   std::string_view action) const {
    check(code, action);
    int moved = 0;
    if (bytes != 0) MPI_Get_count(&done, MPI_BYTE, &moved);
    if (std::cmp_equal(moved, bytes)) return;
    throw_failure(
        fmt::format("cannot {} '{}': {} of {} bytes were moved", action, path_, moved, bytes),
        "the disk may be full");
  }

  void write_at(std::size_t offset, std::span<const std::byte> data) const {
    MPI_Status done{};
    check_whole(MPI_File_write_at(handle_, static_cast<MPI_Offset>(offset), data.data(),
                                  static_cast<int>(data.size()), MPI_BYTE, &done),
                done, data.size(), "write");
  }
  void read_at(std::size_t offset, std::span<std::byte> data) const {
    MPI_Status done{};
    check_whole(MPI_File_read_at(handle_, static_cast<MPI_Offset>(offset), data.data(),
                                 static_cast<int>(data.size()), MPI_BYTE, &done),
                done, data.size(), "read");
  }
  void sync() const { check(MPI_File_sync(handle_), "sync"); }

  /// Makes what each rank wrote visible to all, as the standard prescribes.
  void settle() const {
    sync();
    MPI_Barrier(comm_);
    sync();
  }

 private:
  std::string path_;
  MPI_Comm comm_;
  MPI_File handle_ = MPI_FILE_NULL;
};

/// A rank's part of each transfer, in bytes.
struct share {
  explicit share(const trial& given) {
    const auto count = static_cast<std::size_t>(given.count());
    const auto ranks = static_cast<std::size_t>(given.ranks());
    const auto rank = static_cast<std::size_t>(given.rank());
    const std::size_t width = size_of(given.planned.type);
    elements = static_cast<int>((count / ranks) + (rank < count % ranks ? 1 : 0));
    bytes = static_cast<std::size_t>(elements) * width;
    before = ((rank * (count / ranks)) + std::min(rank, count % ranks)) * width;
  }

  int elements;
  std::size_t bytes;
  std::size_t before;  ///< The shares of the lower ranks.
};

class file_access {
 public:
  explicit file_access(const trial& given)
      : given_(given),
        pointer_(given.what().has.pointer),
        writes_(given.what().call == call::write),
        transfers_(std::max(given.run.iterations, given.run.warmup)),
        mine_(given),
        memory_(given.slots_for(mine_.bytes)),
        witness_(given.checks != nullptr ? given.slots_for(mine_.bytes) : slots{}),
        file_(is_private() ? MPI_COMM_SELF : given.comm(),
              given.folder /
                  fmt::format("data.{}.{}", given.us.group, is_private() ? given.rank() : 0),
              MPI_MODE_DELETE_ON_CLOSE) {
    if (!writes_ && given.checks == nullptr) fill();
    rewind();
  }

  void rewind() {
    done_ = 0;
    memory_.rewind();
    if (pointer_ == file_pointer::shared) {
      file_.check(MPI_File_seek_shared(file_.get(), 0, MPI_SEEK_SET), "seek in");
      MPI_Barrier(given_.comm());
    } else if (pointer_ != file_pointer::explicit_offset) {
      file_.check(MPI_File_seek(file_.get(), static_cast<MPI_Offset>(offset_of(0)), MPI_SEEK_SET),
                  "seek in");
    }
  }
  void open() {}
  void issue() {
    const bool unordered = pointer_ == file_pointer::shared && !given_.what().has.collective_io;
    if (given_.checks == nullptr || !unordered) return transfer();
    // Validation has to know where each share went.
    for (int turn = 0; turn < given_.ranks(); ++turn) {
      if (turn == given_.rank()) transfer();
      MPI_Barrier(given_.comm());
    }
  }
  void complete() {
    if (writes_) file_.sync();
  }

  /// What is written is read back into `witness_`, and what is to be read is written from there.
  void stage(ledger& data) const {
    for (std::size_t i = 0; i < given_.batch(); ++i) {
      const content message = content::message(given_.rank(), i);
      data.write((writes_ ? memory_ : witness_)[i], message);
      data.expect((writes_ ? witness_ : memory_)[i], message);
      if (!writes_) file_.write_at(offset_of(i), witness_[i]);
    }
    file_.settle();
  }
  void collect() const {
    file_.settle();
    for (std::size_t i = 0; writes_ && i < given_.batch(); ++i)
      file_.read_at(offset_of(i), witness_[i]);
  }

 private:
  [[nodiscard]] bool is_private() const { return pointer_ == file_pointer::private_file; }

  /// A shared pointer interleaves the ranks. Otherwise each has a stretch of its own.
  [[nodiscard]] std::size_t offset_of(std::size_t transfer) const {
    if (pointer_ == file_pointer::shared) return (transfer * given_.run.bytes) + mine_.before;
    return (is_private() ? 0 : transfers_ * mine_.before) + (transfer * mine_.bytes);
  }

  void fill() const {
    for (std::size_t i = 0; i < transfers_; ++i) {
      file_.write_at(offset_of(i), memory_[0]);
      given_.pulse.beat();
    }
    file_.settle();
  }

  template <class AtPointer, class AtOffset>
  int by_pointer(AtPointer individual, AtOffset at_offset, AtPointer shared, MPI_Status& done) {
    if (pointer_ == file_pointer::explicit_offset) {
      return at_offset(file_.get(), static_cast<MPI_Offset>(offset_of(done_)), memory_.next(),
                       mine_.elements, given_.type(), &done);
    }
    return (pointer_ == file_pointer::shared ? shared : individual)(
        file_.get(), memory_.next(), mine_.elements, given_.type(), &done);
  }

  int call_mpi(MPI_Status& done) {
    if (given_.what().has.collective_io) {
      return writes_
                 ? by_pointer(MPI_File_write_all, MPI_File_write_at_all, MPI_File_write_ordered,
                              done)
                 : by_pointer(MPI_File_read_all, MPI_File_read_at_all, MPI_File_read_ordered, done);
    }
    return writes_ ? by_pointer(MPI_File_write, MPI_File_write_at, MPI_File_write_shared, done)
                   : by_pointer(MPI_File_read, MPI_File_read_at, MPI_File_read_shared, done);
  }

  void transfer() {
    MPI_Status done{};
    file_.check_whole(call_mpi(done), done, mine_.bytes, writes_ ? "write" : "read");
    ++done_;
  }

  const trial& given_;
  file_pointer pointer_;
  bool writes_;
  std::size_t transfers_;
  std::size_t done_ = 0;
  share mine_;
  buffers memory_;
  buffers witness_;
  mpi_file file_;
};

/// Opens a file, writes a byte for each rank so that nothing can be left for later, and closes it.
class file_life {
 public:
  explicit file_life(const trial& given)
      : given_(given), path_(given.folder / fmt::format("opened.{}", given.us.group)) {}

  void start() { opened().write_at(offset(), written_); }
  void finish() {}
  void stage(ledger& data) {
    data.write(written_, content::message(given_.rank()));
    data.expect(found_, content::message(given_.rank()));
  }
  void collect() { opened().read_at(offset(), found_); }

 private:
  [[nodiscard]] mpi_file opened() const { return {given_.comm(), path_, 0}; }
  [[nodiscard]] std::size_t offset() const { return static_cast<std::size_t>(given_.rank()); }

  const trial& given_;
  std::string path_;
  std::array<std::byte, 1> written_{};
  std::array<std::byte, 1> found_{};
};

}  // namespace

outcome run_file_transfer(const trial& given) {
  file_access work(given);
  return given.checks != nullptr ? validated(work, given) : in_batches(work, given);
}

outcome run_file_setup(const trial& given) {
  file_life work(given);
  return given.checks != nullptr ? validated(work, given) : one_by_one(work, given);
}

}  // namespace verbench::tools::mpi::level
