without_cxx_bindings = ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']

spies = []
foreach name, mpi : mpis
  spies += shared_module(
    'spy.' + name,
    'spy.cpp',
    name_prefix: '',
    cpp_args: without_cxx_bindings,
    dependencies: [mpi, cpp.find_library('dl', required: false)],
    override_options: ['optimization=0', 'b_sanitize=none'],
  )
endforeach

mpi_benchmarks_test = executable(
  'mpi_benchmarks_test',
  'effect_test.cpp',
  'failure_test.cpp',
  'matrix_test.cpp',
  'arguments_test.cpp',
  'rig.cpp',
  'saved_text_test.cpp',
  'table_test.cpp',
  cpp_args: '-DSPY="@0@"'.format(meson.current_build_dir() / 'spy.'),
  link_with: [mpi_benchmarks_lib, results_lib],
  dependencies: [launcher_dep, common_dep],
  override_options: quick_to_compile,
)
test('mpi-tables', mpi_benchmarks_test, args: '--test-suite=tables', protocol: 'tap', timeout: 300)
# Their ranks yield when idle, and no check depends on speed, so these run side by side.
foreach name : ['matrix', 'failures', 'results', 'effects']
  test('mpi-' + name, mpi_benchmarks_test, args: '--test-suite=' + name, suite: 'once', depends: mpi_targets + spies + [verbench_program], protocol: 'tap', timeout: 3600)
endforeach

foreach name, mpi : mpis
  plain = executable('plain.' + name, 'plain.cpp', cpp_args: without_cxx_bindings, dependencies: mpi, build_by_default: false)
  mpirun = find_program({'mpich': 'mpirun.mpich', 'mvapich': mvapich_mpirun}.get(name, 'mpirun.openmpi'), required: false)
  if mpirun.found()
    benchmark(
      'mpi-loops.' + name,
      files('speed'),
      args: [mpi_programs[name], plain, mpirun.full_path()] + (name.endswith('pich') ? ['-bind-to', 'core'] : ['--allow-run-as-root']),
      timeout: 900,
      verbose: true,
    )
  endif
endforeach
