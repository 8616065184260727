"""What the `tabmate` command tells the processes that it starts, in one environment variable."""

import json
import os
from dataclasses import asdict, dataclass, field

VARIABLE = "TABMATE_PROBE"
TRIAL_VARIABLE = "TABMATE_TRIAL"  # under `tabmate fix`: the folder that `trial` describes


@dataclass
class Plan:
    endpoint: str  # plain HTTP, and in need of no key
    root: str
    service: str
    # A test run may end a server the moment that it has answered, so each request's spans are sent as it ends.
    send_at_once: bool
    # The command that prepares the side folder of the interpreter that is added to it, and prints it as JSON.
    installer: list[str]
    # The exporter's variables as they were before the command set them: None where one was not set.
    replaced: dict[str, str | None]
    attributes: list[str]  # those that the analysis reads. No other leaves the app
    key_file: str  # holds the key of the digests that are sent in place of values
    page_relay: str = ""  # has the page script, and takes its reports. If empty, nothing is added for browsers
    page_notice: str = ""  # a file. The process that deletes it tells the user why pages get no script
    python_folders: dict[str, str] = field(default_factory=dict)  # by `sys.prefix`
    node_folder: str = ""
    node_has_sdk: bool = False

    @classmethod
    def from_environment(cls) -> "Plan | None":
        text = os.environ.get(VARIABLE)
        return cls(**json.loads(text)) if text else None

    def to_json(self) -> str:
        return json.dumps(asdict(self))
