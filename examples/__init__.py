"""Examples. This file lets the benchmark import them."""
