mpi_targets = []
mpi_two_host_part = []
if mpi_programs.keys().length() == 0
  test('mpi', find_program('echo'), args: '1..1\nok 1 verbench-mpi # SKIP this build has no MPI', protocol: 'tap')
  subdir_done()
endif

built = []
foreach name, program : mpi_programs
  built += '{"' + name + '","' + program.full_path() + '"}'
  mpi_targets += program
endforeach

# Debian names the launchers of its MPIs apart. MVAPICH's is beside its libraries.
mvapich_mpirun = 'mvapich' in mpis ? mpis['mvapich'].get_variable('prefix') / 'bin/mpirun' : ''

launcher_dep = declare_dependency(
  link_with: static_library('launcher', 'launcher.cpp', cpp_args: ['-DMPI_PROGRAMS=' + ','.join(built), '-DMVAPICH_MPIRUN="@0@"'.format(mvapich_mpirun)], dependencies: support_dep.partial_dependency(includes: true, compile_args: true), override_options: quick_to_compile),
  compile_args: '-DTOOLS_DIR="@0@"'.format(tools_dir),
  dependencies: support_dep,
)

subdir('fabric')
subdir('rails')
subdir('benchmarks')
