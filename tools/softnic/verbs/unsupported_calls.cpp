// Calls for features that the device lacks. Left to the real libraries, they would follow private
// pointers that our objects do not have.

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cerrno>

#include "softnic/model/rules.hpp"

namespace {

int minus_one() { return softnic::fail_with(EOPNOTSUPP); }
std::nullptr_t null_pointer() { return softnic::null_with(EOPNOTSUPP); }

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
int ibv_resize_cq(ibv_cq*, int) { return EOPNOTSUPP; }
int ibv_rereg_mr(ibv_mr*, int, ibv_pd*, void*, size_t, int) { return minus_one(); }
ibv_pd* ibv_import_pd(ibv_context*, uint32_t) { return null_pointer(); }
ibv_mr* ibv_import_mr(ibv_pd*, uint32_t) { return null_pointer(); }
ibv_dm* ibv_import_dm(ibv_context*, uint32_t) { return null_pointer(); }

int rdma_create_ep(rdma_cm_id**, rdma_addrinfo*, ibv_pd*, ibv_qp_init_attr*) { return minus_one(); }
int rdma_get_request(rdma_cm_id*, rdma_cm_id**) { return minus_one(); }
// NOLINTEND(readability-named-parameter)
