fs = import('fs')
built_in = []
# Each suite, with its scripts. They are files of their own, so that shellcheck sees them.
suites_and_scripts = {
  'quick': [],
  'sanity': [],
  'perftest': [],
  'selftest': [],
  'gpu': [],
  'mpi': [],
  'stack': [
    'common', 'modules', 'own-opensm', 'ibstat-active', 'subnet', 'ping-over', 'multicast',
    'rping-client', 'copy', 'vlan', 'partition', 'mpi-as-user',
  ],
  'storage': ['common', 'undo', 'data', 'iser', 'nfs', 'srp', 'nvme'],
}
quotes = '\'\'\''
foreach name, scripts : suites_and_scripts
  text = fs.read('builtin' / name + '.toml') + (scripts == [] ? '' : '\n[scripts]\n')
  foreach script : scripts
    text += script + ' = ' + quotes + '\n' + fs.read('builtin' / name / script + '.sh') + quotes + '\n'
  endforeach
  built_in += '{"' + name + '", R"toml(' + text + ')toml"}'
endforeach

suite_lib = static_library(
  'suite',
  configure_file(input: 'built_in.cpp.in', output: 'built_in.cpp', configuration: {'suites': ',\n'.join(built_in)}),
  'agent/agent.cpp',
  'agent/connection.cpp',
  'agent/protocol.cpp',
  'arguments.cpp',
  'conditions.cpp',
  'helpers.cpp',
  'hosts.cpp',
  'limits.cpp',
  'listing.cpp',
  'matrix.cpp',
  'metrics.cpp',
  'output.cpp',
  'placeholders.cpp',
  'ports.cpp',
  'prepare.cpp',
  'process.cpp',
  'program_row.cpp',
  'row_processes.cpp',
  'run_row.cpp',
  'schedule.cpp',
  'side_by_side.cpp',
  'steps.cpp',
  'suite.cpp',
  'suite_file.cpp',
  'text.cpp',
  link_with: [remote_lib, slices_lib, comparison_lib],
  dependencies: [common_dep, json, toml_dep],
  # Most of its compile time goes into the same few headers.
  override_options: ['unity=on', 'unity_size=100'],
)
