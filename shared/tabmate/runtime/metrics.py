"""Every Prometheus metric that a process counts. The queues' gauges are read from Redis when a gateway is scraped."""

from prometheus_client import Counter, Histogram, disable_created_metrics

_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180)

disable_created_metrics()  # type: ignore[no-untyped-call]

# The gateway
FIRST_TOKEN = Histogram(
    "tabmate_time_to_first_token_seconds", "From submitting a question to the first of its text.", buckets=_SECONDS
)
REFUSALS = Counter("tabmate_refusals", "Requests that were answered with an error.", ["status"])

# Every worker
JOBS = Counter("tabmate_jobs", "Jobs that ended here: done, length, stopped or failed.", ["kind", "reason"])
JOB_SECONDS = Histogram("tabmate_job_seconds", "The length of a job's last attempt.", ["kind"], buckets=_SECONDS)
JOB_RETRIES = Counter("tabmate_job_retries", "Jobs that were taken over from an earlier attempt.")
DEAD_LETTERS = Counter("tabmate_jobs_dead_lettered", "Jobs that this worker gave up.")

# The llm-worker
TOKENS = Counter("tabmate_tokens", "Tokens spent, as the provider counts them.", ["model", "direction"])
MODEL_RETRIES = Counter("tabmate_model_retries", "Failed model calls that were tried again or elsewhere.", ["model"])
TOOL_CALLS = Counter("tabmate_tool_calls", "Tool calls, by whether they were ok or failed.", ["tool", "outcome"])
RECALLS = Counter(
    "tabmate_recalls",
    "Recalls of memories for an answer: complete, by words alone under a backlog or a failing embedder, or missed.",
    ["outcome"],
)
