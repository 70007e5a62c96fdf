bench_lib = static_library(
  'bench',
  'json_file.cpp',
  'program.cpp',
  'request.cpp',
  dependencies: [common_dep, json],
)

verb_families = {
  'send': 'verb::send',
  'write': 'verb::write',
  'read': 'verb::read',
  'atomic': 'verb::fetch_add, verb::compare_swap',
}

benchmark_programs = []
foreach family, verbs : verb_families
  foreach suffix, test : {'lat': 'latency', 'bw': 'bandwidth'}
    name = 'ib_@0@_@1@'.format(family, suffix)
    main = configure_file(
      input: 'main.cpp.in',
      output: name + '.cpp',
      configuration: {'name': name, 'test': test, 'verbs': verbs},
    )
    benchmark_programs += executable(name, main, link_with: bench_lib, dependencies: common_dep, install: true)
  endforeach
endforeach
