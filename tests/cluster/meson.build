# Profilers and launchers.
