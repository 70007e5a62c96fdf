if mpi_programs.keys().length() == 0
  test('mpi', find_program('echo'), args: '1..1\nok 1 verbench-mpi # SKIP this build has no MPI', protocol: 'tap')
  subdir_done()
endif

built = []
mpi_targets = []
foreach name, program : mpi_programs
  built += '{"' + name + '","' + program.full_path() + '"}'
  mpi_targets += program
endforeach

launcher_dep = declare_dependency(
  link_with: static_library('launcher', 'launcher.cpp', cpp_args: '-DMPI_PROGRAMS=' + ','.join(built), dependencies: support_dep.partial_dependency(includes: true, compile_args: true), override_options: quick_to_compile),
  compile_args: '-DTOOLS_DIR="@0@"'.format(tools_dir),
  dependencies: support_dep,
)

subdir('fabric')
subdir('benchmarks')
