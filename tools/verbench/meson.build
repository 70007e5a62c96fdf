verbench_program = executable(
  'verbench',
  'main.cpp',
  'soft.cpp',
  dependencies: [common_dep, json],
  install: true,
)
