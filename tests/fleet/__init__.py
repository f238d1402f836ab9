"""A package, so that its tests share one fleet, which ends with them."""
