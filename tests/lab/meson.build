test('lab', files('vm'), args: [programs_test, '--test-suite=lab'], suite: 'once', priority: 1, depends: programs, protocol: 'tap', timeout: 1800)

# These commands run in turn on node1, in one boot of the two hosts. Each prints TAP, and leaves the hosts
# as it found them. The power loss is last, because node2 does not come back from it.
two_host_parts = [
  [programs_test, '--test-suite=two_hosts'],
  mpi_two_host_part,
  [programs_test, '--test-suite=power_loss'],
]
in_turn = [files('in-turn')]
foreach part : two_host_parts
  in_turn += part + ['--']
endforeach
test('two-hosts', files('two-hosts'), args: in_turn, env: {'VERBENCH_LAB_TIMEOUT': '3500'}, suite: 'once', priority: 2, depends: programs + mpi_targets, protocol: 'tap', timeout: 3600)
