asm_lib = static_library('asm', 'asm.cpp', dependencies: common_dep)
