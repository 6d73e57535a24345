"""`./dev demo`: a live stream of likes for a few popular posts, through the real daemon."""
