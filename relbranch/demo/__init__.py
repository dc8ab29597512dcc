"""The small repositories that `relbranch demo` works on."""
