fabric_lib = []
fabric_sources = []
