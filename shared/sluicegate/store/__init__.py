"""The SQL record: its tables, its connections, and the queries that belong to no one feature."""
