level_lib = []
level_sources = []
