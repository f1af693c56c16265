tracker_sources = files()
