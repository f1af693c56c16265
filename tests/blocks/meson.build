# Blocks inside allocations, and the Python lines behind them.
