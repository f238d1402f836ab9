"""Bytes to records: unpacks, decodes and parses a file of any format."""
