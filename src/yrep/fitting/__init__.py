"""The fitting step: maximum likelihood, or the user's own code."""
