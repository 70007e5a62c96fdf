# Debian's flags choose a shared library, which the programs would then need wherever they go.
toml = dependency('tomlplusplus', include_type: 'system').partial_dependency(compile_args: true, includes: true)
toml_args = ['-UTOML_SHARED_LIB', '-UTOML_HEADER_ONLY', '-DTOML_HEADER_ONLY=0', '-DTOML_ENABLE_FORMATTERS=0', '-DTOML_MAX_NESTED_VALUES=8']

fs = import('fs')
built_in = []
foreach name : ['quick', 'sanity', 'perftest', 'selftest', 'gpu', 'mpi']
  built_in += '{"' + name + '", R"toml(' + fs.read('builtin' / name + '.toml') + ')toml"}'
endforeach

suite_lib = static_library(
  'suite',
  'toml_reader.cpp',
  configure_file(input: 'built_in.cpp.in', output: 'built_in.cpp', configuration: {'suites': ',\n'.join(built_in)}),
  'arguments.cpp',
  'conditions.cpp',
  'limits.cpp',
  'matrix.cpp',
  'output.cpp',
  'program_row.cpp',
  'run_row.cpp',
  'side_by_side.cpp',
  'suite.cpp',
  'suite_file.cpp',
  cpp_args: toml_args,
  link_with: [remote_lib, slices_lib, comparison_lib],
  dependencies: [common_dep, json, toml],
  # Most of its compile time goes into the same few headers.
  override_options: ['unity=on', 'unity_size=100'],
)
