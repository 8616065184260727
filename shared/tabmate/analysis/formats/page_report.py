"""What the page script sends. Any page could have written it, so every part is bounded, and none is trusted.

Times are milliseconds. An action's `start` is by the browser's clock, since 1970, and every other `start` is since the
action's. An address has the names of its query, and no values.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from tabmate.errors import BadInput, TooLarge, describe

MAX_REPORT_BYTES = 256 * 1024

TraceId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
SpanId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{1,16}$")]
Name = Annotated[str, Field(max_length=200)]
Address = Annotated[str, Field(max_length=1000)]
Milliseconds = Annotated[float, Field(ge=0, le=86_400_000)]
Status = Annotated[int, Field(ge=0, le=999)]  # 0 if there was no response, or the page may not see it


class Frame(BaseModel, frozen=True):
    file: Address  # the source that the script's map names, or else the script's path. With its origin, if another's
    line: int = Field(ge=1, le=10**8)
    function: Name = ""
    script: Address = ""  # its key in `Action.scripts`
    is_mapped: bool = False
    is_built: bool = False  # the line is of a minified or bundled file that has no map
    is_inline: bool = False  # the line is of the page's HTML as it was sent, and not of a template
    is_library: bool = False
    is_iterated: bool = False  # the browser's own `map` or `forEach` called it
    is_awaiting: bool = False  # it was not running, but waiting for the frames before it
    text: Digest | None = None  # of the source's line


Stack = Annotated[list[Frame], Field(max_length=20)]  # innermost first


class Served(BaseModel, frozen=True):
    """What a response's `Server-Timing` said."""

    trace: TraceId
    span: SpanId
    route: Address = ""


class Request(BaseModel, frozen=True):
    kind: Literal["document", "call"]  # the navigation, or `fetch` and `XMLHttpRequest`
    method: Annotated[str, Field(pattern=r"^[A-Z-]{1,20}$")]
    address: Address
    start: Milliseconds
    duration: Milliseconds
    status: Status = 0
    outcome: Literal["answered", "failed", "cancelled", "pending"] = "answered"
    served: Served | None = None
    values: Digest | None = None  # equal, within one load of a page, for the same whole address and body
    operation: Digest | None = None  # equal, likewise, for the same GraphQL query or JSON-RPC method
    unchanged: Name = ""  # the parameters, with commas between, whose values the last request to this path had too
    stack: int | None = Field(None, ge=0)  # its place in `Action.stacks`
    turn: int = Field(0, ge=0)  # how many keys had been typed in this action
    is_prefetch: bool = False


class Spent(BaseModel, frozen=True):
    frame: Frame  # at the function's first line
    duration: Milliseconds


class Freeze(BaseModel, frozen=True):
    """Scripts held the page's thread, so that it could neither paint nor answer."""

    start: Milliseconds
    duration: Milliseconds  # of the page's scripts alone, without dialogs and browser extensions
    entered: Frame | None = None  # the handler that ran longest, which may only have called the slow function
    sampled: list[Spent] = Field([], max_length=5)  # by each sample's innermost function that is no library's
    layout: Milliseconds = 0  # the part that went to layouts which the scripts forced


class Uncaught(BaseModel, frozen=True):
    start: Milliseconds
    type: Name
    message: Annotated[str, Field(max_length=500)]
    stack: Stack = []
    is_rejection: bool = False


class Paint(BaseModel, frozen=True):
    """Largest Contentful Paint. Its parts add up to the time since the navigation began."""

    element: Name
    address: Address = ""  # of its image
    first_byte: Milliseconds
    load_delay: Milliseconds
    load: Milliseconds
    render_delay: Milliseconds
    unbundled: Milliseconds = 0  # until the modules had run that Vite's development server sends one by one


class Shift(BaseModel, frozen=True):
    """Cumulative Layout Shift: the page's worst burst so far."""

    start: Milliseconds
    score: float = Field(ge=0, le=1000)
    element: Name  # what moved most, which is seldom what moved it


class Broken(BaseModel, frozen=True):
    start: Milliseconds
    element: Name  # `img`, `script`, `link`, or `css` for what a style sheet asked for
    address: Address
    status: Status = 0
    is_handled: bool = False  # the element has an `onerror` of its own


class Step(BaseModel, frozen=True):
    kind: Literal["page", "click", "key", "type", "submit"]
    label: Address  # a page's address, or a control's label


class Action(BaseModel, frozen=True):
    """A load or a user's act, with all that followed it until the page was quiet. It becomes one trace."""

    id: TraceId
    kind: Literal["load", "click", "key", "type", "submit", "background"]
    label: Name = ""  # the control's, or a CSS selector if it has none
    page: Address  # where it began
    route: Address = ""  # the server's pattern for that page, if the server sent this page and said so
    start: float = Field(ge=0, le=10**13)
    duration: Milliseconds
    is_cut_short: bool = False  # the page was left, or the next act came, while it was still at work
    sees: list[Literal["freezes", "paints", "shifts"]] = Field([], max_length=3)  # what this browser could record
    steps: list[Step] = Field([], max_length=12)  # what the user did in this tab, up to and with this action
    scripts: dict[Address, Digest] = Field({}, max_length=300)  # the page's own scripts and styles, by their paths
    loaded: list[Address] = Field([], max_length=200)  # the paths of the page's own files that loaded well
    stacks: list[Stack] = Field([], max_length=50)
    requests: list[Request] = Field([], max_length=200)
    redirects: list[Served] = Field([], max_length=40)  # such as a form's POST, of which a page learns only the ids
    freezes: list[Freeze] = Field([], max_length=10)
    errors: list[Uncaught] = Field([], max_length=10)
    broken: list[Broken] = Field([], max_length=20)
    paint: Paint | None = None
    shift: Shift | None = None

    @property
    def served(self) -> list[Served]:
        return [*self.redirects, *(request.served for request in self.requests if request.served)]


class View(BaseModel, frozen=True):
    """What the user sees, for `readPage`. One with no address says that the tab has left the page."""

    address: Address
    title: Name
    text: Annotated[str, Field(max_length=20_000)]
    selection: Annotated[str, Field(max_length=4_000)] = ""


class Claim(BaseModel, frozen=True):
    """The page's word that a trace is its tab's: one that a response named, or an action of its own."""

    trace: TraceId
    span: SpanId | None = None  # the server's, as `Server-Timing` gave it
    kind: Literal["page", "call", "other", "action"]


class PageReport(BaseModel, frozen=True):
    tabmate_page: Literal[1]
    is_injected: bool = False  # the probe added the script, and passes this report on
    service: Name = ""  # the app's name
    traces: list[Claim] = Field([], max_length=500)
    action: Action | None = None
    view: View | None = None


def is_page_report(body: bytes) -> bool:
    """The script writes the version first, so a large body need not be parsed to tell."""
    return b'"tabmate_page"' in body[:32]


def read_page_report(body: bytes) -> PageReport:
    if len(body) > MAX_REPORT_BYTES:
        raise TooLarge(f"A page's report may have {MAX_REPORT_BYTES:,} bytes.")
    try:
        return PageReport.model_validate_json(body)
    except ValidationError as error:
        raise BadInput(f"This page's report cannot be read: {describe(error.errors()[:1])}") from None
