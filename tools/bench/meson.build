flags_lib = static_library(
  'flags',
  'arguments.cpp',
  'flags.cpp',
  'manual.cpp',
  'no_effect.cpp',
  'values.cpp',
  dependencies: common_dep,
  override_options: ['unity=on', 'unity_size=100'],
)
bench_lib = static_library(
  'bench',
  'nic_report.cpp',
  'program.cpp',
  'run_benchmark.cpp',
  link_with: [flags_lib, rails_lib],
  dependencies: [common_dep, json],
  override_options: ['unity=on', 'unity_size=100'],
)

tests = {'lat': 'latency', 'bw': 'bandwidth'}

# The programs that hold one variant each. The tests need one, and only it is not installed.
variant_names = get_option('variants')
# A cross build cannot run this check. There, an illegal variant fails to compile.
if variant_names.length() > 0 and meson.can_run_host_binaries()
  listing = cpp.run(files('list_variants.cpp'), args: '-std=c++20', include_directories: verbench_include, name: 'list the variants')
  assert(listing.compiled(), 'tools/bench/list_variants.cpp does not compile')
  legal_names = listing.stdout().split()
  foreach variant : variant_names
    if variant not in legal_names
      error('-Dvariants has "@0@", which is not a variant. The variants are: @1@'.format(variant, ', '.join(legal_names)))
    endif
  endforeach
endif
if get_option('tests') and get_option('b_sanitize') == 'none' and 'send_imm_lat_ud' not in variant_names
  variant_names += 'send_imm_lat_ud'
endif
variant_programs = []
foreach variant : variant_names
  words = variant.split('_')
  name = 'vb_' + variant
  main = configure_file(
    input: 'variant.cpp.in',
    output: name + '.cpp',
    configuration: {
      'name': name,
      'verb': words.length() == 3 ? words[0] : words[0] + '_' + words[1],
      'test': tests[words[-2]],
      'connection': words[-1],
      'exchange': words[-1] == 'raw' ? 'exchange::none' : 'exchange::tcp',
    },
  )
  variant_programs += executable(
    name,
    main,
    link_with: bench_lib,
    link_args: ['-Wl,--gc-sections'] + (get_option('debug') ? [] : ['-s']),
    dependencies: common_dep,
    override_options: ['unity=off'],
    install: variant in get_option('variants'),
  )
endforeach

benchmark_programs = []
if not with_programs
  subdir_done()
endif

manual = executable('manual', 'manual_main.cpp', link_with: flags_lib, dependencies: common_dep)
families = {'ib_send': 'send', 'ib_write': 'write', 'ib_read': 'read', 'ib_atomic': 'atomic', 'raw_ethernet': 'raw'}

# Each program's loops are a library of their own, so that building one program builds no others.
slice_libs = []
foreach family, family_set : families
  foreach suffix, test : tests
    program = 'for_programs::@0@ & for_programs::@1@'.format(family_set, suffix)
    loops = configure_file(
      input: 'slice.cpp.in',
      output: 'slice_@0@_@1@.cpp'.format(family, suffix),
      configuration: {'program': program},
    )
    slice_libs += static_library('slice_' + family + '_' + suffix, loops, dependencies: common_dep, override_options: ['unity=off'])

    # The last word of each program's name, and its test_mode. They share the loops.
    modes = {suffix: 'plain'}
    if family_set == 'raw' and test == 'latency'
      modes += {'burst_lat': 'bursts', 'fs_rate': 'flow_rules'}
    endif
    foreach ending, mode : modes
      name = '@0@@1@_@2@'.format(get_option('program_prefix'), family, ending)
      main = configure_file(
        input: 'main.cpp.in',
        output: name + '.cpp',
        configuration: {'name': name, 'program': program, 'mode': mode},
      )
      benchmark_programs += executable(name, main, link_with: [bench_lib, slice_libs[-1]], dependencies: common_dep, install: true)

      if meson.can_run_host_binaries()
        custom_target(
          output: name + '.1',
          command: [manual, 'man', name, family, test, mode],
          capture: true,
          install: true,
          install_dir: get_option('mandir') / 'man1',
        )
        custom_target(
          output: name + '.bash',
          command: [manual, 'bash', name, family, test, mode],
          capture: true,
          install: true,
          install_dir: get_option('datadir') / 'bash-completion' / 'completions',
        )
      endif
    endforeach
  endforeach
endforeach
slice_libs += static_library('slice_mix', 'slice_mix.cpp', dependencies: common_dep, override_options: ['unity=off'])
slices_lib = static_library('slices', link_whole: slice_libs)
