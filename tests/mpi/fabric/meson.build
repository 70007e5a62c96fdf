# Beside each verbench-mpi, the example that its MPI built.
two_ranks = []
foreach name, mpi : mpis
  two_ranks += executable(
    'two_ranks.' + name,
    '../../../docs/examples/two_ranks.cpp',
    cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
    dependencies: [compiled_dep, mpi],
    override_options: quick_to_compile,
    build_by_default: not sanitized,
  )
endforeach

fabric_test = executable(
  'fabric_test',
  'fabric_test.cpp',
  'gpu_test.cpp',
  'lab_test.cpp',
  'suite_test.cpp',
  'scan_test.cpp',
  'two_hosts_test.cpp',
  'why_test.cpp',
  cpp_args: '-DTWO_RANKS="@0@"'.format(meson.current_build_dir() / 'two_ranks.'),
  link_with: fabric_lib,
  dependencies: [launcher_dep, common_dep, json],
  override_options: quick_to_compile,
)
mpi_two_host_part = [fabric_test, '--test-suite=lab,two_hosts']
# `fabric` compares the speeds of pairs, so it needs the cores to itself. The others mostly wait.
foreach name, is_parallel : {'fabric': false, 'fabric-errors': true, 'why': true}
  test(name, fabric_test, args: '--test-suite=' + name, suite: is_parallel ? 'once' : ['quiet', 'once'], depends: programs + mpi_targets + two_ranks, protocol: 'tap', timeout: 1800, is_parallel: is_parallel)
endforeach
test('fabric-scan', fabric_test, args: '--test-suite=scan', depends: programs, protocol: 'tap', timeout: 600)
