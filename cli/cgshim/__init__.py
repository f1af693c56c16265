"""The `cgshim` command: runs programs under libcgshim.so and explains what it did."""
