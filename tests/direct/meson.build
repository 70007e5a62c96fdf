direct_tests = files('programs_test.cpp')

if host_machine.cpu_family() == 'x86_64' and not sanitized
  direct_test = executable('direct_test', 'knob_test.cpp', 'wqe_test.cpp', dependencies: [support_dep, compiled_dep], override_options: quick_to_compile)
  test('direct_library', files('../rig/run'), args: ['--library', provider_rig, direct_test], suite: ['rig', 'once'], protocol: 'tap', timeout: 300)
endif
