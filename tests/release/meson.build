# What release ec1dd20 promised: its programs compile, its files open, and it works as a peer.
if not sanitized
  static_library('released_names', 'fields.cpp', 'names.cpp', dependencies: compiled_dep, override_options: quick_to_compile)
endif
test('released-examples', files('compile-examples'), args: meson.project_build_root(), suite: 'once', protocol: 'tap', timeout: 600)
test('released-files', files('open-files'), args: tools_dir, depends: programs, protocol: 'tap', timeout: 120)
test('released-peer', files('run-peer'), args: tools_dir, suite: ['timed', 'once'], depends: programs, protocol: 'tap', timeout: 1800, is_parallel: false)
