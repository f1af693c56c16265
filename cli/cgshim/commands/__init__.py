"""One module for each command: `configure` declares its arguments, and `main` runs it."""
