"""The pooling kernel: tiles, and the passes that reduce them."""
