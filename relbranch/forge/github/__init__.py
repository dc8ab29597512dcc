"""The only code that calls GitHub's API."""
