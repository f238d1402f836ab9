"""The guard `decoy`, as far as the library has a part in it. A worker scores the decoys."""
