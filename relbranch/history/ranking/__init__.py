"""Orders changes by how likely a release branch is to want them."""
