#!/usr/bin/env bash
# modules core NETWORK | driver DEVICE: the kernel modules are loaded, or built in.

core_modules() {
  echo ib_core ib_uverbs
  [[ $1 == EFA ]] || echo rdma_cm rdma_ucm
  [[ $1 != InfiniBand ]] || echo ib_umad ib_ipoib
}

# The module that drives the hardware, and the RDMA module on top of it if there is one.
driver_modules() {
  local sysfs=/sys/class/infiniband/$1 module
  if [[ -e $sysfs/parent ]]; then
    module=rdma_rxe
  elif [[ -e $sysfs/device/driver/module ]]; then
    module=$(basename "$(readlink "$sysfs/device/driver/module")")
  elif [[ $(<"$sysfs/node_type") == *RNIC && ! -e $sysfs/device ]]; then
    module=siw
  else
    skip "sysfs names no module for $1"
  fi
  case $module in
    mlx4_core | mlx5_core) echo "$module ${module%_core}_ib" ;;
    bnxt_en) echo bnxt_en bnxt_re ;;
    cxgb4) echo cxgb4 iw_cxgb4 ;;
    ice) echo ice irdma ;;
    qede) echo qede qedr ;;
    *) echo "$module" ;;
  esac
}

modules=$("$1_modules" "$2")
missing=()
for module in $modules; do
  if [[ -d /sys/module/$module ]] || grep -qs "/$module\.ko" "/lib/modules/$(uname -r)/modules.builtin"; then
    echo "$module"
  else
    missing+=("$module")
  fi
done
((${#missing[@]} == 0)) || fail "not loaded: ${missing[*]}"
