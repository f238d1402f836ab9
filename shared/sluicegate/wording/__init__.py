"""What the terminal, the reports and the pages say alike."""
