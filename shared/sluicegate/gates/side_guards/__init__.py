"""The guards that look at how each side's episodes came about, which scores alone don't tell."""
