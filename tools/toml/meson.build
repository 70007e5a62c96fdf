# Debian's flags choose a shared library, which the programs would then need wherever they go.
toml = dependency('tomlplusplus', include_type: 'system').partial_dependency(compile_args: true, includes: true)
toml_args = ['-UTOML_SHARED_LIB', '-UTOML_HEADER_ONLY', '-DTOML_HEADER_ONLY=0', '-DTOML_ENABLE_FORMATTERS=0', '-DTOML_MAX_NESTED_VALUES=8']

toml_lib = static_library('toml', 'reader.cpp', cpp_args: toml_args, dependencies: [common_dep, toml])
toml_dep = declare_dependency(link_with: toml_lib, compile_args: toml_args, dependencies: toml)
