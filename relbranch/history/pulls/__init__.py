"""Pull requests as history shows them: how each landed, and which commits are its own."""
