"""Every Redis key, stream and channel. Each either expires or is bounded, as its comment says."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Keys:
    """Names under one copilot's prefix, so that two copilots can share a Redis."""

    prefix: str

    # The bus. Raising the version in a queue's three keys keeps earlier workers from its jobs

    def jobs(self, queue: str) -> str:
        """Stream of unfinished jobs; bounded by admission."""
        return f"{self.prefix}:jobs:v2:{queue}"

    def leases(self, queue: str) -> str:
        """Sorted set of a queue's workers by the end of their lease; a lapsed one is removed."""
        return f"{self.prefix}:leases:v2:{queue}"

    def backlog(self, queue: str) -> str:
        """Hash of the size of each unfinished job; an entry goes with its job."""
        return f"{self.prefix}:backlog:v2:{queue}"

    def first_bus(self, part: str, queue: str) -> str:
        """A queue's jobs, leases or backlog as releases 0.1.0 and 0.2.0 keep them; emptied into today's."""
        return f"{self.prefix}:{part}:{queue}"

    def job(self, job: str) -> str:
        """Hash of a job's attempt, stop flag and owner; expires."""
        return f"{self.prefix}:job:{job}"

    def log(self, job: str) -> str:
        """List of a job's events; expires."""
        return f"{self.job(job)}:log"

    def checkpoints(self, job: str) -> str:
        """List of what a job has finished, for its next attempt; expires."""
        return f"{self.job(job)}:checkpoints"

    def payload(self, job: str) -> str:
        """A job's audio or traces; deleted with the job, and expires."""
        return f"{self.job(job)}:payload"

    def reply(self, job: str) -> str:
        """The news that a job about traces has marked as heard, for its next attempt; expires."""
        return f"{self.job(job)}:reply"

    def lane(self, lane: str) -> str:
        """The id of the latest of a run of jobs that replace one another, such as a session's questions; expires."""
        return f"{self.prefix}:lane:{lane}"

    def admitted(self, lane: str) -> str:
        """List of the ids of a lane's jobs that may be submitted more than once; trimmed, and expires."""
        return f"{self.lane(lane)}:admitted"

    def running(self, user: str, queue: str) -> str:
        """Sorted set of a user's unfinished jobs by deadline; expires."""
        return f"{self.prefix}:user:{user}:running:{queue}"

    def uploads(self, user: str, queue: str) -> str:
        """Set of a user's latest jobs that have a payload; pruned at each new one, and expires."""
        return f"{self.prefix}:user:{user}:uploads:{queue}"

    @property
    def agent_folders(self) -> str:
        """Sorted set of the agent folders that run under this prefix, by the end of their lease; expires."""
        return f"{self.prefix}:agent-folders"

    @property
    def dead_letters(self) -> str:
        """Stream of jobs that were given up; trimmed."""
        return f"{self.prefix}:dead-letters"

    def channel(self, name: str) -> str:
        """Pub/sub channel of one gateway process."""
        return f"{self.prefix}:events:{name}"

    # Sessions: all expire 30 days after their last use

    def session(self, session: str) -> str:
        """Hash of a session's owner, locales and summary."""
        return f"{self.prefix}:session:{session}"

    def history(self, session: str) -> str:
        """List of a session's turns; trimmed."""
        return f"{self.session(session)}:history"

    def withheld(self, session: str) -> str:
        """Set of the turns that hold something forgotten, and that the model is not shown."""
        return f"{self.session(session)}:withheld"

    def late_call(self, session: str) -> str:
        """The id of the answer whose approved call runs on after it; expires unless its worker renews it."""
        return f"{self.session(session)}:late-call"

    def outbox(self, session: str) -> str:
        """List of what a session has yet to be told; trimmed."""
        return f"{self.session(session)}:outbox"

    def notes(self, session: str) -> str:
        """List of what the page sent that was no trace; trimmed."""
        return f"{self.session(session)}:notes"

    def view(self, session: str) -> str:
        """The text of the page that a session's tab shows, with `readPage`; expires within minutes."""
        return f"{self.session(session)}:view"

    def notices(self, session: str) -> str:
        """List of all that a session has been told of traces; trimmed."""
        return f"{self.session(session)}:notices"

    def notified(self, session: str) -> str:
        """Sorted set of the problems that a session has heard of, by how large each was; trimmed."""
        return f"{self.session(session)}:notified"

    def tab(self, session: str) -> str:
        """Hash of the latest that a session's tab has done."""
        return f"{self.session(session)}:tab"

    def sessions(self, user: str) -> str:
        """Sorted set of a user's sessions by their last use; capped."""
        return f"{self.prefix}:user:{user}:sessions"

    def latest_session(self, user: str) -> str:
        """The id of the user's most recently active session."""
        return f"{self.prefix}:user:{user}:latest-session"

    # Per feature: `part` tells apart the few keys that its one store module keeps

    def memories(self, user: str, part: str) -> str:
        """A user's long-term memory; capped, and expires."""
        return f"{self.prefix}:user:{user}:memories:{part}"

    @property
    def to_forget(self) -> str:
        """Sorted set of the deletions that an llm-worker has yet to follow up; capped, and expires."""
        return f"{self.prefix}:to-forget"

    @property
    def deleted_lately(self) -> str:
        """Set while the append-only file may hold something that a user has deleted; expires."""
        return f"{self.prefix}:deleted-lately"

    def knowledge(self, part: str) -> str:
        """The vectors of the team's passages, the claims to make them, and what an answer looked up; expire."""
        return f"{self.prefix}:knowledge:{part}"

    def traces(self, user: str, part: str) -> str:
        """A user's traces as release 0.1 lists them; capped, and expire."""
        return f"{self.prefix}:user:{user}:traces:{part}"

    def trace(self, record: str) -> str:
        """Hash of a stored trace's entry, link and lists; expires."""
        return f"{self.prefix}:trace:{record}"

    def trace_list(self, name: str) -> str:
        """Sorted sets of the traces of a scope or a session; trimmed, and expire."""
        return f"{self.prefix}:traces:{name}"

    def scope(self, scope: str, part: str) -> str:
        """The problems, mutes and routes of the team or of one user; capped, and expire."""
        return f"{self.prefix}:scope:{scope}:{part}"

    def sightings(self, part: str) -> str:
        """The requests that tabs have just sighted or claimed; trimmed or limited in rate, and expire."""
        return f"{self.prefix}:sightings:{part}"

    @property
    def due_traces(self) -> str:
        """Sorted set of the exported traces by when they are to be analysed, versioned like a queue; expires."""
        return self.exports("v2:due")

    def exports(self, part: str) -> str:
        """Exported spans that wait for the rest of their trace or for its session, and counts of them; expire."""
        return f"{self.prefix}:exports:{part}"

    def waterfall(self, token: str) -> str:
        """Hash of what a waterfall shows, and its shared link's secret; expires."""
        return f"{self.prefix}:waterfall:{token}"

    def usage(self, user: str, part: str) -> str:
        """What a user has spent against the limits; expires."""
        return f"{self.prefix}:user:{user}:usage:{part}"

    def daily_usage(self, day: date) -> str:
        """Hash of every user's counts on one day, for maintainers; expires."""
        return f"{self.prefix}:usage:v1:{day}"

    @property
    def rates(self) -> str:
        """What the rate limiter puts before each user's list of recent requests; those expire."""
        return f"{self.prefix}:rates"

    @property
    def local_model(self) -> str:
        """Where `tabmate serve model` listens and how far it is; expires unless renewed."""
        return f"{self.prefix}:local-model"

    def lone_think_tag(self, model: str) -> str:
        """Set for a model that ends its thinking with a tag which it never opens; expires."""
        return f"{self.prefix}:lone-think-tag:{model}"

    @property
    def provider_failure(self) -> str:
        """Why the last call to the model provider failed; expires, and goes when a call works."""
        return f"{self.prefix}:provider-failure"
