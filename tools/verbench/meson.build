verbench_program = executable(
  'verbench',
  'info.cpp',
  'main.cpp',
  'survey.cpp',
  'soft.cpp',
  dependencies: [common_dep, json],
  install: true,
)
