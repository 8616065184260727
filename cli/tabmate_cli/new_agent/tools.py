"""Your copilot's own tools. The model reads each one's name, docstring and types, and calls it when it sees fit.

A tool may be `async`. For the user, the session or the browser's languages, give it a parameter of the type
`tabmate.Context`. Tabmate reads this file when it starts.
"""

from datetime import date, datetime

from tabmate import Flow, tool


@tool(read_only=True)
def days_until(day: date) -> str:
    """Count the days from today until a date."""
    days = (day - datetime.now().astimezone().date()).days
    return f"{day} is in {days} days." if days >= 0 else f"{day} was {-days} days ago."


@tool
def back_to_top() -> Flow:
    """Scroll the user's page back to its top."""
    # A flow acts on the page that the user has open. It can also `goto`, `click` and `fill`.
    return Flow().scroll("body").message("You are back at the top.")


# Mark every tool that changes something with `confirm`. The user sees the call, and it runs only if they reply yes.
# With sign-in, `roles=["editor"]` also keeps a tool from everybody else.
@tool(confirm=True)
def leave_page() -> Flow:
    """Leave the user's page for the site's home page. Unsaved work is lost."""
    return Flow().goto("/").message("Going to the home page.")
