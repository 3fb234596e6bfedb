"""The companion computer as a pure core, from bytes and poses in to bytes out."""
