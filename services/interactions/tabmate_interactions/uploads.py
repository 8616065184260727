"""What a page or a person sends to a session: analysed at once, and answered with the news."""

from dataclasses import dataclass
from functools import partial

from pydantic import JsonValue

from tabmate.analysis.fingerprint import Place
from tabmate.analysis.formats import is_small
from tabmate.analysis.thresholds import Thresholds
from tabmate.bus.run import Run
from tabmate.jobs.traces import RecordInteraction, Upload
from tabmate.markdown import news
from tabmate.markdown.formatting import paragraphs
from tabmate.recorder import Recorder, TraceBatch
from tabmate.stores.exports import Exports
from tabmate.stores.problems import ProblemStore
from tabmate.stores.routes import RouteStore
from tabmate.stores.sessions import Sessions
from tabmate_interactions.offload import Offload
from tabmate_interactions.packing import pack_interaction


@dataclass(frozen=True)
class Uploads:
    thresholds: Thresholds
    offload: Offload
    recorder: Recorder
    sessions: Sessions
    routes: RouteStore
    exports: Exports
    problems: ProblemStore

    async def record(self, job: RecordInteraction, run: Run) -> JsonValue:
        data = await run.payload()
        history = [] if job.is_example else await self.routes.recent_timings(job.user)
        work = partial(pack_interaction, data, self.thresholds, history, job.is_file)
        interaction = await self.offload.run(work, small=is_small(data))
        for trace in interaction.traces:
            trace.entry.is_example = job.is_example

        session = await self.sessions.use(job.session, job.user, "read")  # it may have been deleted meanwhile
        if interaction.note:
            await self.sessions.note(session.id, interaction.note)
        await self.exports.count("too_many_traces", traces_dropped=interaction.left_out)
        recorded = await self.recorder.record(
            TraceBatch.uploaded(interaction.traces, session, job.id, repeat=job.is_file)
        )
        if job.is_file:
            runs = [trace.run for trace in interaction.traces]
            found = {one.problem: Place.of(one, run.route) for run in runs for one in run.findings}
            muted = await self.problems.muted_among(session.user, found)
            summary = paragraphs(recorded.reply, news.not_shown(len(muted), len(recorded.fuller), session.base_url))
            records = [trace.record for trace in (*recorded.fuller, *recorded.stored)]
            return Upload(summary=summary, records=records).model_dump()
        return recorded.reply
