"""The steps of revision 0003. Each has its own copy of what it needs, so that later code can't change it."""
