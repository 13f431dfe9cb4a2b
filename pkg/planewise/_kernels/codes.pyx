"""The enumerations of codes.pxd, for Python."""
