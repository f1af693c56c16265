"""The benchmark: run `python3 -m bench --help` in the root of the checkout."""
