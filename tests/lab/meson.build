test('lab', files('vm'), args: [programs_test, '--test-suite=lab'], suite: 'once', priority: 1, depends: programs, protocol: 'tap', timeout: 1800)

verbench_path = [tools_dir / 'verbench/verbench']
with_open_mpi = verbench_path + (mpi_programs.has_key('ompi-c') ? [mpi_programs['ompi-c']] : [])

# These two compare the hosts with their state after booting, so each has hosts of its own.
foreach name, arguments : {'stack': with_open_mpi, 'storage': verbench_path}
  test(name, files('two-hosts'), args: files('../suite' / name / 'run') + arguments, env: {'VERBENCH_LAB_TIMEOUT': '5000'}, suite: 'once', priority: 1, depends: programs, protocol: 'tap', timeout: 5100)
endforeach

# These commands run in turn on node1, in one boot of the two hosts. Each prints TAP, and leaves the hosts
# as it found them. The power loss is last, because node2 does not come back from it.
two_host_parts = [
  [programs_test, '--test-suite=two_hosts'],
  [soak_test, '--test-suite=soak_two_hosts'],
  mpi_two_host_part,
  [files('../suite/qa-day'), with_open_mpi],
  [programs_test, '--test-suite=power_loss'],
]
in_turn = [files('in-turn')]
foreach part : two_host_parts
  in_turn += part + ['--']
endforeach
test('two-hosts', files('two-hosts'), args: in_turn, env: {'VERBENCH_LAB_TIMEOUT': '7000'}, suite: 'once', priority: 2, depends: programs + mpi_targets, protocol: 'tap', timeout: 7100)
