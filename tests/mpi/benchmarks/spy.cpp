// Preloaded into verbench-mpi, it stands between the tests and MPI.
//
//   SPY_LOG=PREFIX   Each rank lists the calls below in PREFIX.RANK
//   SPY_FAULT=KIND   damage, stall, delay, fail or exit...
//   SPY_CALL=NAME    ...in this call, such as Send...
//   SPY_RANK=RANK    ...on this rank, or on all if it is unset

#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>
#include <thread>

namespace {

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string own_rank() {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return std::to_string(rank);
}

bool has_fault(std::string_view kind, std::string_view call) {
  return setting("SPY_FAULT") == kind && setting("SPY_CALL") == call &&
         (setting("SPY_RANK").empty() || setting("SPY_RANK") == own_rank());
}

struct message {
  const void* data = nullptr;
  int count = 0;
  MPI_Datatype type = MPI_BYTE;
  long peer = 0;  ///< Or the root, or the offset in a file or a window.
};

/// The byte at offset 5, or the last of a shorter message.
void damage(const message& sent) {
  int width = 0;
  PMPI_Type_size(sent.type, &width);
  if (sent.count == 0 || sent.data == MPI_IN_PLACE) return;
  static_cast<char*>(const_cast<void*>(sent.data))[std::min(5, (sent.count * width) - 1)] ^= 0x40;
}

void observe(std::string_view call, const message& sent = {}) {
  if (const std::string_view prefix = setting("SPY_LOG"); !prefix.empty()) {
    static std::ofstream log(std::string(prefix) + '.' + own_rank());
    std::string type(MPI_MAX_OBJECT_NAME, '\0');
    int length = 0;
    PMPI_Type_get_name(sent.type, type.data(), &length);
    type.resize(static_cast<std::size_t>(length));
    log << call << ' ' << sent.count << ' ' << type << ' ' << sent.peer << ' ';
    (sent.data == MPI_IN_PLACE ? log << "in_place" : log << sent.data) << '\n' << std::flush;
  }
  if (has_fault("damage", call)) damage(sent);
  if (has_fault("delay", call)) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (has_fault("exit", call)) std::_Exit(9);
  while (has_fault("stall", call)) ::pause();
}

/// Leaves the last element behind, where there is no buffer at hand to damage.
int count_for(std::string_view call, int count) {
  return has_fault("damage", call) && count > 0 ? count - 1 : count;
}

message prepared;  // By the last MPI_Send_init.

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
extern "C" {

#ifdef MPICH
/// MPICH never yields, so with more ranks than cores each message would cost a time slice.
unsigned ucp_worker_progress(void* worker) {
  static const auto real =
      reinterpret_cast<unsigned (*)(void*)>(::dlsym(RTLD_NEXT, "ucp_worker_progress"));
  const unsigned events = real(worker);
  if (events == 0) ::sched_yield();
  return events;
}

/// MPICH 4.0's own can return before every get has arrived. A flush of each rank does not.
int MPI_Win_flush_all(MPI_Win window) {
  MPI_Group group = MPI_GROUP_NULL;
  int ranks = 0;
  PMPI_Win_get_group(window, &group);
  PMPI_Group_size(group, &ranks);
  PMPI_Group_free(&group);
  for (int rank = 0; rank < ranks; ++rank) {
    if (const int code = PMPI_Win_flush(rank, window); code != MPI_SUCCESS) return code;
  }
  return MPI_SUCCESS;
}
#endif

/// Each rank writes MPI's thread level to PREFIX.level.RANK.
int MPI_Finalize() {
  if (const std::string_view prefix = setting("SPY_LOG"); !prefix.empty()) {
    int level = 0;
    PMPI_Query_thread(&level);
    std::ofstream(std::string(prefix) + ".level." + own_rank())
        << (level == MPI_THREAD_SINGLE ? "single" : "more");
  }
  return PMPI_Finalize();
}

int MPI_Init(int* count, char*** arguments) {
  if (has_fault("exit", "Init")) std::_Exit(9);
  return PMPI_Init(count, arguments);
}

int MPI_Init_thread(int* count, char*** arguments, int wanted, int* provided) {
  if (has_fault("exit", "Init")) std::_Exit(9);
  return PMPI_Init_thread(count, arguments, wanted, provided);
}

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  observe("Send", {data, count, type, to});
  constexpr int no_such_rank = 9999;
  return PMPI_Send(data, count, type, has_fault("fail", "Send") ? no_such_rank : to, tag, comm);
}

int MPI_Recv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status* status) {
  // The empty messages that reassure waiting ranks are no part of a test.
  if (data != nullptr)
    observe(from == MPI_ANY_SOURCE ? "Recv_from_any" : "Recv", {data, count, type, from});
  return PMPI_Recv(data, count, type, from, tag, comm, status);
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  if (data != nullptr) observe("Isend", {data, count, type, to});
  return PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_Sendrecv(const void* out, int count, MPI_Datatype type, int to, int tag, void* in,
                 int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm,
                 MPI_Status* status) {
  if (type != MPI_UINT64_T) observe("Sendrecv", {out, count, type, to});
  return PMPI_Sendrecv(out, count, type, to, tag, in, in_count, in_type, from, in_tag, comm,
                       status);
}

int MPI_Send_init(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                  MPI_Request* request) {
  prepared = {data, count, type, to};
  observe("Send_init", prepared);
  return PMPI_Send_init(data, count, type, to, tag, comm, request);
}

int MPI_Startall(int count, MPI_Request* requests) {
  observe("Startall", prepared);
  return PMPI_Startall(count, requests);
}

int MPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  observe("Test");
  return PMPI_Test(request, done, status);
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  observe("Wait");
  return PMPI_Wait(request, status);
}

int MPI_Barrier(MPI_Comm comm) {
  observe("Barrier");
  return PMPI_Barrier(comm);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  if (comm != MPI_COMM_WORLD) observe("Bcast", {data, count, type, root});
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Allreduce(const void* out, void* in, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  if (op == MPI_SUM) observe("Allreduce", {out, count, type});
  return PMPI_Allreduce(out, in, count, type, op, comm);
}

int MPI_Ialltoall(const void* out, int count, MPI_Datatype type, void* in, int in_count,
                  MPI_Datatype in_type, MPI_Comm comm, MPI_Request* request) {
  observe("Ialltoall", {out, count, type});
  return PMPI_Ialltoall(out, count, type, in, in_count, in_type, comm, request);
}

int MPI_Neighbor_allgather(const void* out, int count, MPI_Datatype type, void* in, int in_count,
                           MPI_Datatype in_type, MPI_Comm comm) {
  int sources = 0;
  int destinations = 0;
  int weighted = 0;
  PMPI_Dist_graph_neighbors_count(comm, &sources, &destinations, &weighted);
  observe("Neighbor_allgather", {out, count, type, destinations});
  return PMPI_Neighbor_allgather(out, count, type, in, in_count, in_type, comm);
}

int MPI_Put(const void* data, int count, MPI_Datatype type, int to, MPI_Aint at, int to_count,
            MPI_Datatype to_type, MPI_Win window) {
  observe("Put", {data, count, type, at});
  return PMPI_Put(data, count, type, to, at, to_count, to_type, window);
}

int MPI_Get(void* data, int count, MPI_Datatype type, int from, MPI_Aint at, int from_count,
            MPI_Datatype from_type, MPI_Win window) {
  return PMPI_Get(data, count_for("Get", count), type, from, at, count_for("Get", from_count),
                  from_type, window);
}

int MPI_Accumulate(const void* data, int count, MPI_Datatype type, int to, MPI_Aint at,
                   int to_count, MPI_Datatype to_type, MPI_Op op, MPI_Win window) {
  observe("Accumulate", {data, count, type, at});
  return PMPI_Accumulate(data, count, type, to, at, to_count, to_type, op, window);
}

int MPI_Compare_and_swap(const void* data, const void* compared, void* found, MPI_Datatype type,
                         int to, MPI_Aint at, MPI_Win window) {
  observe("Compare_and_swap", {compared, 1, type, at});
  return PMPI_Compare_and_swap(data, compared, found, type, to, at, window);
}

int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                   MPI_Win* window) {
  observe("Win_create");
  return PMPI_Win_create(base, size, unit, info, comm, window);
}

int MPI_Win_attach(MPI_Win window, void* base, MPI_Aint size) {
  observe("Win_attach");
  return PMPI_Win_attach(window, base, size);
}

int MPI_Win_complete(MPI_Win window) {
  observe("Win_complete");
  return PMPI_Win_complete(window);
}

int MPI_Win_fence(int mode, MPI_Win window) {
  observe("Win_fence");
  return PMPI_Win_fence(mode, window);
}

int MPI_Win_unlock(int rank, MPI_Win window) {
  observe("Win_unlock");
  return PMPI_Win_unlock(rank, window);
}

int MPI_Win_unlock_all(MPI_Win window) {
  observe("Win_unlock_all");
  return PMPI_Win_unlock_all(window);
}

int MPI_Win_flush(int rank, MPI_Win window) {
  observe("Win_flush");
  return PMPI_Win_flush(rank, window);
}

int MPI_Win_flush_local(int rank, MPI_Win window) {
  observe("Win_flush_local");
  return PMPI_Win_flush_local(rank, window);
}

int MPI_File_write_at(MPI_File file, MPI_Offset at, const void* data, int count, MPI_Datatype type,
                      MPI_Status* status) {
  observe("File_write_at", {data, count, type, static_cast<long>(at)});
  if (has_fault("fail", "File_write_at")) return MPI_ERR_NO_SPACE;
  return PMPI_File_write_at(file, at, data, count, type, status);
}

int MPI_File_read(MPI_File file, void* data, int count, MPI_Datatype type, MPI_Status* status) {
  const int code = PMPI_File_read(file, data, count, type, status);
  observe("File_read", {data, count, type});
  return code;
}

int MPI_File_sync(MPI_File file) {
  observe("File_sync");
  return PMPI_File_sync(file);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
