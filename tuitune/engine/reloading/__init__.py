"""Applying an edit of the study: it is prepared in a thread, and then either committed in one step or refused."""
