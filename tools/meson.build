json = dependency('nlohmann_json', include_type: 'system')
tools_include = include_directories('.')

softnic_install_dir = get_option('libdir') / 'verbench'

subdir('softnic')
subdir('common')
subdir('bench')
subdir('asm')
subdir('tune')
subdir('verbench')

programs = benchmark_programs + [verbench_program, softnic]
alias_target('programs', programs)
