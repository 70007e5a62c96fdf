doctest = dependency('doctest', include_type: 'system')
tools_dir = meson.project_build_root() / 'tools'

support_lib = static_library(
  'support',
  'support/main.cpp',
  'support/process.cpp',
  'support/prometheus.cpp',
  dependencies: [verbench_dep, doctest],
)
support_dep = declare_dependency(
  link_whole: support_lib,
  include_directories: include_directories('.'),
  dependencies: [verbench_dep, doctest],
)

# Tests are not timed, and most of their compile time goes into the same few headers.
quick_to_compile = ['optimization=0', 'unity=on', 'unity_size=100']

# For the tests that run our programs.
programs_lib = static_library(
  'programs_support',
  'programs/pair.cpp',
  'programs/trace.cpp',
  'suite/lasting.cpp',
  cpp_args: '-DTOOLS_DIR="@0@"'.format(tools_dir),
  dependencies: [support_dep.partial_dependency(compile_args: true, includes: true), json],
  override_options: quick_to_compile,
)
programs_dep = declare_dependency(link_with: programs_lib, dependencies: [support_dep, json, tools_includes])

# tests/run decides when to run a test from its Meson suites:
#   once        is not repeated under sanitizers, and a build with sanitizers omits its programs
#   slow        is repeated under sanitizers only with --all
#   broadcasts  sends raw frames or multicast, which any process on the embedded device can receive,
#               so only one such test runs at a time
#   timed       checks rates or delays, so no other test runs beside it
#   quiet       compares very short runs, so it runs before the background builds and lint start
#   rig         uses the provider rig, and --all repeats it with the newest rdma-core
sanitized = get_option('b_sanitize') != 'none'

# Linked ahead of rdma-core, the embedded device takes its place.
doctest_programs = {
  'unit': [[
    'unit/histogram_test.cpp',
    'unit/mlx5_rings_test.cpp',
    'unit/options_test.cpp',
    'unit/options_wire_test.cpp',
    'unit/path_test.cpp',
    'unit/pacing_test.cpp',
    'unit/pci_path_test.cpp',
    'unit/report_test.cpp',
    'unit/requests_test.cpp',
    'unit/perftest_wire_test.cpp',
    'unit/suite_ports_test.cpp',
    'unit/sysfs_test.cpp',
    'unit/tap_test.cpp',
    'unit/throughput_test.cpp',
    'unit/timestamps_test.cpp',
    'unit/variant_test.cpp',
    'unit/wire_test.cpp',
    '../tools/verbench/suite/ports.cpp',
  ], [], []],
  'device': [[
    'device/cm_test.cpp',
    'device/connection_test.cpp',
    'device/cost_test.cpp',
    'device/data_test.cpp',
    'device/frozen_test.cpp',
    'device/gpu_driver_test.cpp',
    'device/gpu_memory_test.cpp',
    'device/multicast_test.cpp',
    'device/paging_test.cpp',
    'device/port_test.cpp',
    'device/queue_test.cpp',
    'device/rails_host_test.cpp',
    'device/rails_network_test.cpp',
    'device/raw_test.cpp',
    'device/rig.cpp',
    'device/thread_test.cpp',
    'device/trace_test.cpp',
    'device/xrc_test.cpp',
  ], softnic, ['timed']],
  'library': [[
    'device/rig.cpp',
    'library/benchmark_test.cpp',
    'library/concurrent_test.cpp',
    'library/gpu_test.cpp',
    'library/kernel_test.cpp',
    'library/memory_test.cpp',
    'library/setup_test.cpp',
  ], softnic, ['broadcasts']],
}
foreach name, parts : doctest_programs
  program = executable(
    name + '_test',
    parts[0],
    link_with: parts[1],
    dependencies: [support_dep, compiled_dep, tools_includes],
    override_options: quick_to_compile,
  )
  test(name, program, suite: parts[2], env: softgpu_env, depends: softgpu, protocol: 'tap', timeout: 300, is_parallel: parts[2] == [])
endforeach

if not sanitized
  races = executable(
    'races',
    'library/concurrent_test.cpp',
    '../tools/library/verbench.cpp',
    cpp_args: [separate_protocol, '-fsanitize=thread'],
    link_args: '-fsanitize=thread',
    link_with: softnic,
    dependencies: support_dep,
    override_options: quick_to_compile,
  )
  # Older ThreadSanitizers cannot place their shadow under newer kernels' address randomisation.
  test('races', find_program('setarch'), args: ['-R', races], env: {'TSAN_OPTIONS': 'report_mutex_bugs=0 suppressions="@0@"'.format(meson.current_source_dir() / 'library/races.supp')}, suite: ['broadcasts', 'once'], protocol: 'tap', timeout: 300, is_parallel: false)
endif

subdir('rig')
subdir('asm')
subdir('direct')
subdir('gpu')
subdir('mix')
subdir('soak')
subdir('tune')
subdir('check')
subdir('compare')
subdir('report')
subdir('roce')
subdir('nics')
subdir('slurm')
subdir('mpi')
subdir('prometheus')

programs_test = executable(
  'programs_test',
  'lab/two_hosts_test.cpp',
  'programs/dc_test.cpp',
  'programs/devices_test.cpp',
  'programs/difference_test.cpp',
  'programs/effects_test.cpp',
  'programs/ending_test.cpp',
  'programs/endless_test.cpp',
  'programs/faults_test.cpp',
  'programs/figures_test.cpp',
  'programs/flags_test.cpp',
  'programs/foreign.cpp',
  'programs/foreign_test.cpp',
  'programs/interop.cpp',
  'programs/lab_test.cpp',
  'programs/launchers_test.cpp',
  'programs/layout_test.cpp',
  'programs/load_test.cpp',
  'programs/matrix_test.cpp',
  'programs/no_effect_test.cpp',
  'programs/output_test.cpp',
  'programs/ports_test.cpp',
  'programs/queues_test.cpp',
  'programs/raw_test.cpp',
  'programs/shortage_test.cpp',
  'programs/srd_test.cpp',
  'programs/stock_test.cpp',
  'programs/strangers_test.cpp',
  'programs/threads_test.cpp',
  'programs/timestamps_test.cpp',
  'programs/verdict_test.cpp',
  'rig/matrix_test.cpp',
  'suite/file_test.cpp',
  'suite/remote_test.cpp',
  'suite/result_test.cpp',
  'suite/selftest_test.cpp',
  'suite/serve_test.cpp',
  'suite/steps_test.cpp',
  'suite/suite_test.cpp',
  asm_tests,
  direct_tests,
  gpu_tests,
  mix_tests,
  tune_tests,
  cpp_args: [
    '-DTOOLS_DIR="@0@"'.format(tools_dir),
    '-DEXAMPLES_DIR="@0@"'.format(meson.project_source_root() / 'docs/examples'),
    '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
  ],
  dependencies: [programs_dep, provider_rig_dep],
  override_options: quick_to_compile,
)

suites = {
  'asm': ['once'],
  'dc': ['rig', 'once'],
  'devices': ['slow'],
  'direct': ['rig'],
  'difference': ['once'],
  'gpu_drivers': [],
  'gpu_flags': ['slow'],
  'gpu_matrix': ['slow'],
  'gpu_providers': ['rig', 'once'],
  'gpu_readback': ['broadcasts'],
  'gpu_stock': ['once'],
  'gpu_topology': ['slow'],
  'gpu_tools': ['slow'],
  'matrix': [],
  'mix': [],
  'mix_matrix': [],
  'mix_once': ['once'],
  'mix_providers': ['rig', 'once'],
  'mix_trace': ['slow'],
  'faults': ['slow'],
  'verdicts': ['slow'],
  'shortage': ['slow'],
  'output': [],
  'ports': ['slow'],
  'providers': ['rig', 'once'],
  'providers_stock': ['rig', 'once'],
  'queues': ['rig', 'once'],
  'srd': ['rig', 'once'],
  'strangers': [],
  'stock': ['broadcasts', 'once'],
  'layout': ['broadcasts', 'once'],
  'foreign': ['broadcasts', 'once'],
  'no_effect': ['broadcasts', 'slow'],
  'flags': ['broadcasts', 'slow'],
  'effects': ['broadcasts'],
  'raw': ['broadcasts'],
  'launchers': ['once'],
  'serve': ['broadcasts'],
  'suite_steps': [],
  'suites': ['broadcasts', 'slow'],
  'selftest': ['rig', 'once'],
  'timestamps': ['rig'],
  'figures': ['timed', 'slow'],
  'ending': ['timed', 'slow'],
  'tune': ['timed', 'slow'],
  'endless': ['timed'],
  'threads': ['timed'],
}
foreach name, suite : suites
  is_parallel = 'timed' not in suite and 'broadcasts' not in suite
  test(name, programs_test, args: '--test-suite=' + name, suite: suite, depends: [programs, provider_rig], protocol: 'tap', timeout: 1800, is_parallel: is_parallel)
endforeach
subdir('lab')

if not sanitized
  ten_lines = executable('ten_lines', '../docs/examples/ten_lines.cpp', dependencies: verbench_dep, override_options: quick_to_compile)
  test('installed', files('compile/installed'), args: meson.project_build_root(), suite: 'once', depends: programs + [ten_lines], protocol: 'tap', timeout: 120)

  examples = []
  foreach name : ['health_check', 'kv_store', 'own_exchange', 'own_queue_pair', 'perftest_peer', 'sweep']
    examples += executable(name, '../docs/examples' / name + '.cpp', dependencies: [compiled_dep, json], override_options: quick_to_compile)
  endforeach
  test('examples', files('compile/examples'), args: meson.project_build_root(), suite: 'once', depends: programs + examples, protocol: 'tap', timeout: 300)
endif

subdir('outside')
subdir('release')

# Scripts and clang-tidy take their compiler flags from these two.
static_library('fuzz', 'fuzz/control_fuzz.cpp', dependencies: verbench_dep, build_by_default: false)
static_library('illegal_twin', 'compile/illegal.cpp', dependencies: compiled_dep, build_by_default: false)
test('layers', files('compile/layers'), suite: 'once', protocol: 'tap')
foreach name : ['headers', 'illegal']
  test(name, files('compile/check'), args: [name, meson.project_build_root()], suite: 'once', protocol: 'tap', timeout: 600)
endforeach

benchmark('overhead', files('overhead/compare'), args: tools_dir, depends: [programs, provider_rig], timeout: 900, verbose: true)
