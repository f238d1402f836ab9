"""From flags and specs to the body of a request."""
