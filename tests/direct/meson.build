direct_tests = files('direct_test.cpp')

if host_machine.cpu_family() == 'x86_64' and not sanitized
  wqe_test = executable('wqe_test', 'wqe_test.cpp', dependencies: support_dep, override_options: quick_to_compile)
  test('wqes', files('../rig/run'), args: ['--library', provider_rig, wqe_test], suite: 'once', protocol: 'tap', timeout: 300)
endif
