tune_lib = static_library('tune', 'tune.cpp', dependencies: common_dep)
