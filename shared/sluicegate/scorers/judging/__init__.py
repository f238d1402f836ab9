"""What every judge needs: the question, the transcript that it reads, and the form of its grades."""
