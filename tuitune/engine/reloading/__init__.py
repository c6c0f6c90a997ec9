"""Taking an edit: it is prepared in a thread, and then committed in one step or refused."""
