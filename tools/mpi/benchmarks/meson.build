mpi_benchmarks_lib = static_library(
  'mpi_benchmarks',
  'catalogue.cpp',
  'flags.cpp',
  'imb_flags.cpp',
  'osu_flags.cpp',
  'plan.cpp',
  'result_writer.cpp',
  link_with: [bench_lib, results_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)
mpi_benchmark_sources = files(
  'collective.cpp',
  'file_io.cpp',
  'one_sided.cpp',
  'point_to_point.cpp',
  'run.cpp',
)
