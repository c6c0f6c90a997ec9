"""The actions that search the text of a page, such as a candidate's details or a comparison."""

from dataclasses import dataclass

from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.pages.page import DocumentPage
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.prompt import Question

# A match is shown this many lines below the top.
CONTEXT_LINES = 2


@dataclass(frozen=True)
class SearchActions:
    page: DocumentPage
    messages: Messages

    def handlers(self) -> Handlers:
        return {Action.FILTER: self._ask, Action.NEXT_MATCH: self._next_match}

    def _ask(self) -> None:
        def search(text: str) -> None:
            self.page.search_text, self.page.match_line = text, -1
            self._next_match()

        self.messages.ask(Question("search", search, self.page.search_text, change=search, cancel=lambda: search("")))

    def _next_match(self) -> None:
        page = self.page
        if not page.search_text:
            return
        if found := page.matching_lines():
            page.match_line = next((y for y in found if y > page.match_line), found[0])
            page.top = page.match_line - CONTEXT_LINES
        self.messages.say(f"Match {found.index(page.match_line) + 1} of {len(found):,}." if found else "No match.")
