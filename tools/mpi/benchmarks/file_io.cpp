// The timed operations of the IMB-IO tests.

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

namespace verbench::tools::mpi::benchmarks {
namespace {

/// An open file. MPI file calls return their errors instead of calling the error handler.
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
    if (!is_unwinding()) MPI_File_close(&handle_);
  }

  [[nodiscard]] MPI_File get() const { return handle_; }

  void check(int code, std::string_view action) const {
    if (code == MPI_SUCCESS) return;
    throw_failure(fmt::format("cannot {} '{}': {}", action, path_, mpi_error_text(code)));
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
  void make_visible() const {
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
  explicit share(const size_context& ctx) {
    const auto count = static_cast<std::size_t>(ctx.count());
    const auto ranks = static_cast<std::size_t>(ctx.ranks());
    const auto rank = static_cast<std::size_t>(ctx.rank());
    const std::size_t width = size_of(ctx.table.type);
    elements = static_cast<int>((count / ranks) + (rank < count % ranks ? 1 : 0));
    bytes = static_cast<std::size_t>(elements) * width;
    before = ((rank * (count / ranks)) + std::min(rank, count % ranks)) * width;
  }

  int elements;
  std::size_t bytes;
  std::size_t before;  ///< The total bytes of all lower ranks.
};

class file_access {
 public:
  explicit file_access(const size_context& ctx)
      : ctx_(ctx),
        pointer_(ctx.test().traits.pointer),
        writes_(ctx.test().call == call::write),
        transfers_(std::max(ctx.run.iterations, ctx.run.warmup)),
        mine_(ctx),
        memory_(ctx.slots_for(mine_.bytes)),
        reference_(ctx.validator != nullptr ? ctx.slots_for(mine_.bytes) : slots{}),
        file_(
            is_private() ? MPI_COMM_SELF : ctx.comm(),
            ctx.folder / fmt::format("data.{}.{}", ctx.group.index, is_private() ? ctx.rank() : 0),
            MPI_MODE_DELETE_ON_CLOSE) {
    if (!writes_ && ctx.validator == nullptr) fill();
    rewind();
  }

  void rewind() {
    done_ = 0;
    memory_.rewind();
    if (pointer_ == file_pointer::shared) {
      file_.check(MPI_File_seek_shared(file_.get(), 0, MPI_SEEK_SET), "seek in");
      MPI_Barrier(ctx_.comm());
    } else if (pointer_ != file_pointer::explicit_offset) {
      file_.check(MPI_File_seek(file_.get(), static_cast<MPI_Offset>(offset_of(0)), MPI_SEEK_SET),
                  "seek in");
    }
  }
  void open() {}
  void issue() {
    const bool unordered = pointer_ == file_pointer::shared && !ctx_.test().traits.collective_io;
    if (ctx_.validator == nullptr || !unordered) return transfer();
    // When validating, the ranks go one at a time, so that each share's offset is known.
    for (int turn = 0; turn < ctx_.ranks(); ++turn) {
      if (turn == ctx_.rank()) transfer();
      MPI_Barrier(ctx_.comm());
    }
  }
  void complete() {
    if (writes_) file_.sync();
  }

  /// A write test reads its data back into `reference_`. A read test writes the file from there.
  void stage(data_validator& validator) const {
    for (std::size_t i = 0; i < ctx_.batch(); ++i) {
      const content message = content::message(ctx_.rank(), i);
      validator.write((writes_ ? memory_ : reference_)[i], message);
      validator.expect((writes_ ? reference_ : memory_)[i], message);
      if (!writes_) file_.write_at(offset_of(i), reference_[i]);
    }
    file_.make_visible();
  }
  void collect() const {
    file_.make_visible();
    for (std::size_t i = 0; writes_ && i < ctx_.batch(); ++i)
      file_.read_at(offset_of(i), reference_[i]);
  }

 private:
  [[nodiscard]] bool is_private() const { return pointer_ == file_pointer::private_file; }

  /// A shared file pointer interleaves the ranks. Otherwise each rank has its own contiguous range.
  [[nodiscard]] std::size_t offset_of(std::size_t transfer) const {
    if (pointer_ == file_pointer::shared) return (transfer * ctx_.run.bytes) + mine_.before;
    return (is_private() ? 0 : transfers_ * mine_.before) + (transfer * mine_.bytes);
  }

  void fill() const {
    for (std::size_t i = 0; i < transfers_; ++i) {
      file_.write_at(offset_of(i), memory_[0]);
      ctx_.keepalive.progress();
    }
    file_.make_visible();
  }

  template <class AtPointer, class AtOffset>
  int by_pointer(AtPointer individual, AtOffset at_offset, AtPointer shared, MPI_Status& done) {
    if (pointer_ == file_pointer::explicit_offset) {
      return at_offset(file_.get(), static_cast<MPI_Offset>(offset_of(done_)), memory_.next(),
                       mine_.elements, ctx_.type(), &done);
    }
    return (pointer_ == file_pointer::shared ? shared : individual)(
        file_.get(), memory_.next(), mine_.elements, ctx_.type(), &done);
  }

  int call_mpi(MPI_Status& done) {
    if (ctx_.test().traits.collective_io) {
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

  const size_context& ctx_;
  file_pointer pointer_;
  bool writes_;
  std::size_t transfers_;
  std::size_t done_ = 0;
  share mine_;
  buffers memory_;
  buffers reference_;
  mpi_file file_;
};

/// Opens a file, writes one byte per rank so that MPI cannot defer the open, and closes it.
class file_open_close {
 public:
  explicit file_open_close(const size_context& ctx)
      : ctx_(ctx), path_(ctx.folder / fmt::format("opened.{}", ctx.group.index)) {}

  void start() { opened().write_at(offset(), written_); }
  void finish() {}
  void stage(data_validator& validator) {
    validator.write(written_, content::message(ctx_.rank()));
    validator.expect(found_, content::message(ctx_.rank()));
  }
  void collect() { opened().read_at(offset(), found_); }

 private:
  [[nodiscard]] mpi_file opened() const { return {ctx_.comm(), path_, 0}; }
  [[nodiscard]] std::size_t offset() const { return static_cast<std::size_t>(ctx_.rank()); }

  const size_context& ctx_;
  std::string path_;
  std::array<std::byte, 1> written_{};
  std::array<std::byte, 1> found_{};
};

}  // namespace

optional_timing run_file_transfer(const size_context& ctx) {
  file_access work(ctx);
  return ctx.validator != nullptr ? validated(work, ctx) : in_batches(work, ctx);
}

optional_timing run_file_setup(const size_context& ctx) {
  file_open_close work(ctx);
  return ctx.validator != nullptr ? validated(work, ctx) : time_each(work, ctx);
}

}  // namespace verbench::tools::mpi::benchmarks
