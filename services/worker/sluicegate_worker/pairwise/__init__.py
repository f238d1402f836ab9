"""The work of a gate's pairwise judge: what it is shown, how it is asked, and its episodes."""
