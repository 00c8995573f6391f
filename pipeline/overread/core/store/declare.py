"""Record a job's tables in the store. The caller holds the writer's lock."""

from overread.core.store.disk import disk_errors
from overread.core.store.layout import OWN_FOLDERS, Store
from overread.core.store.schema import JobSchema, shipped_schemas
from overread.errors import ConfigError


def declare(store: Store, job: JobSchema) -> None:
    """Tables and columns may be added. Those that are no longer declared stay, for the rows that have them."""
    jobs = store.jobs()
    if job is not shipped_schemas().get(job.name):
        _ensure_free(store, job)
        job = _extended(jobs[job.name], job) if job.name in jobs else job
    if store.recorded_jobs().get(job.name) != job:
        with disk_errors(store.root):
            for table in job.tables:
                (store.root / table).mkdir(mode=0o700, exist_ok=True)
        store.write_marker(store.recorded_jobs() | {job.name: job})


def _ensure_free(store: Store, job: JobSchema) -> None:
    if job.name in shipped_schemas():
        raise ConfigError(f"{job.name} is the name of one of Overread's own jobs; choose another")
    own = store.jobs().get(job.name, job.model_copy(update={"tables": {}})).tables
    for table in job.tables:
        if (table in store.tables() and table not in own) or table in OWN_FOLDERS or table.endswith("_history"):
            raise ConfigError(f"{job.name}: the store already uses the name {table}; choose another")


def _extended(stored: JobSchema, job: JobSchema) -> JobSchema:
    advice = "choose another name, or another store"
    if (stored.key, stored.head) != (job.key, job.head):
        raise ConfigError(f"{job.name} is stored as {stored.head}, with the key {stored.key}; {advice}")
    tables = dict(job.tables)
    for table, before in stored.tables.items():
        now = job.tables.get(table, {})
        kinds = {name.lower(): kind for name, kind in now.items()}
        for name, kind in before.items():
            if kinds.get(name.lower(), kind) != kind or (name.lower() in kinds and name not in now):
                raise ConfigError(f"{table}.{name} is stored as {kind}, and cannot change its type or case; {advice}")
        tables[table] = now | before
    return job.model_copy(update={"tables": tables})
