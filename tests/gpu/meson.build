gpu_tests = files()
