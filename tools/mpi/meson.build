# By their names in pkg-config. The first that is found makes verbench-mpi. The tests also build
# verbench-mpi.NAME with each other one.
mpis = {}
foreach name : get_option('mpi')
  if mpis.keys().length() == 0 or (get_option('tests') and get_option('b_sanitize') == 'none')
    found = dependency(name, include_type: 'system', method: 'pkg-config', required: false)
    if found.found()
      mpis += {name: found}
    endif
  endif
endforeach

mpi_programs = {}
if mpis.keys().length() == 0
  subdir_done()
endif

# Each gives a library of what needs no MPI, and the sources that must be compiled for each.
subdir('fabric')
subdir('benchmarks')

foreach name, mpi : mpis
  is_first = mpi_programs.keys().length() == 0
  mpi_programs += {name: executable(
    is_first ? 'verbench-mpi' : 'verbench-mpi.' + name,
    'main.cpp',
    'world.cpp',
    fabric_sources,
    mpi_benchmark_sources,
    cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
    link_with: [fabric_lib, mpi_benchmarks_lib],
    dependencies: [common_dep, mpi],
    # Most of the compile time goes into the same few headers, and only the first is ever timed.
    override_options: ['unity=on', 'unity_size=100'] + (is_first ? [] : ['optimization=0']),
    install: is_first,
  )}
  if is_first
    installed_mpi_program = mpi_programs[name]
  endif
endforeach

if not meson.is_cross_build()
  custom_target(
    output: 'verbench-mpi.1',
    command: [manual_page, installed_mpi_program, 'test RDMA links and MPI across a cluster'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
