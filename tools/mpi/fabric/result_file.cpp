#include "mpi/fabric/result_file.hpp"

#include <utility>

#include "bench/json_file.hpp"
#include "common/whole_file.hpp"

namespace verbench::tools::mpi::fabric {

result_file::result_file(const arguments& args, std::string mpi_version)
    : args_(args),
      mpi_version_(std::move(mpi_version)),
      is_open_(args.benchmark.output.json_path.has_value()) {
  if (!is_open_) return;
  check_writable("--json", *args.benchmark.output.json_path);
  checkpoint();
}

void result_file::add(std::span<const flow_record> finished, std::span<const member> members,
                      const run_description& runs) {
  const std::scoped_lock lock(mutex_);
  if (!is_open_) return;
  so_far_.records.insert(so_far_.records.end(), finished.begin(), finished.end());
  members_.assign(members.begin(), members.end());
  runs_ = runs;
  checkpoint();
}

void result_file::finish(const scan_output& whole) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_open_, false))
    write_whole_file(*args_.benchmark.output.json_path, whole.json());
}

void result_file::refuse(const error& problem) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_open_, false)) write_so_far(status_after(&problem), &problem);
}

void result_file::interrupt(const std::exception& problem) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_open_, false)) write_so_far("interrupted", &problem);
}

void result_file::write_so_far(std::string_view status, const std::exception* problem) const {
  const scan_output part{args_, members_, so_far_, runs_, mpi_version_};
  write_whole_file(*args_.benchmark.output.json_path, part.json(status, problem));
}

void result_file::checkpoint() {
  if (is_stream(*args_.benchmark.output.json_path)) return;
  checkpoints_.save_if_affordable([&] { write_so_far("running", nullptr); });
}

}  // namespace verbench::tools::mpi::fabric
