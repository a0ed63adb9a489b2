"""The kinds of intervention that we offer."""
