"""What is kept in Redis. All of it can be rebuilt from SQL."""
