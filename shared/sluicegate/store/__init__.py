"""The SQL record: its tables and every query."""
