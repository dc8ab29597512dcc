"""What a forge knows beyond git: pull requests, labels, comments, checks and archives."""
