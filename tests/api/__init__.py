"""The API, through real processes. It is a package so that its tests share them, and end them after."""
