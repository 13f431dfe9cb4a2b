"""From arguments to a checked operation, and from that to a kernel. Nothing here touches data."""
