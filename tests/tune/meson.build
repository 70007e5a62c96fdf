tune_tests = files()
