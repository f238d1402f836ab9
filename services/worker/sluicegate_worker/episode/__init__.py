"""What every episode needs, whoever plays it: its run, its journal, its budget and its paid calls."""
