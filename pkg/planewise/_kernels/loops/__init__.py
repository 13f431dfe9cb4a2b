"""The vector loops, built once for each instruction set."""
