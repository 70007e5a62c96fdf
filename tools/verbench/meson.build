verbench_program = executable(
  'verbench',
  'info.cpp',
  'main.cpp',
  'survey.cpp',
  'soft.cpp',
  link_with: [asm_lib, compare_lib, report_lib, serve_lib, suite_lib, tune_lib],
  dependencies: [common_dep, json],
  install: true,
)
