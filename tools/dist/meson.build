# Installs what other projects need to build with verbench. The installed files contain only relative
# paths, so the installed tree can be moved.

install_subdir('../../include/verbench', install_dir: get_option('includedir'))

single_header = custom_target(
  output: 'verbench.hpp',
  depfile: 'verbench.hpp.d',
  command: [files('amalgamate'), '@OUTPUT@', '@DEPFILE@'],
  install: true,
  install_dir: get_option('datadir') / 'verbench',
)

# The path from datadir to the prefix. Meson makes datadir absolute only if it is outside the prefix.
data_to_prefix = get_option('prefix')
if not get_option('datadir').startswith('/')
  data_to_prefix = ''
  foreach part : get_option('datadir').split('/')
    data_to_prefix = data_to_prefix / '..'
  endforeach
endif

files_for_builds = {
  'verbench.pc': ['pkgconfig', '${pcfiledir}/..'],
  'verbench-config.cmake': ['cmake/verbench', '${CMAKE_CURRENT_LIST_DIR}/../..'],
  'verbench-config-version.cmake': ['cmake/verbench', ''],
}
if with_programs
  files_for_builds += {'verbench-compiled.pc': files_for_builds['verbench.pc']}
endif
foreach file, place : files_for_builds
  configure_file(
    input: file + '.in',
    output: file,
    configuration: {
      'version': meson.project_version(),
      'includedir': place[1] / data_to_prefix / get_option('includedir'),
      'libdir': place[1] / data_to_prefix / get_option('libdir'),
    },
    install_dir: get_option('datadir') / place[0],
  )
endforeach
