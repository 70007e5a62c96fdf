asm_tests = files()
