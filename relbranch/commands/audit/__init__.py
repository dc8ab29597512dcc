"""`audit`: what needs attention on each release branch."""
