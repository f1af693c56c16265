# Step times, and the stats of programs that never exit cleanly.
