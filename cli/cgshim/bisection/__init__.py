"""`cgshim compare --bisect`: narrows a difference to the setting that mends it."""
