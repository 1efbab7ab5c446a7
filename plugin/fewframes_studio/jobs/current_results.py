"""A concept project's results with every answer so far, for a command that cannot count on a worker."""

import time

from fewframes.concepts.results import Results
from fewframes.errors import FewframesError, InputError
from fewframes.memo import Memo
from fewframes.store.database import open_database
from fewframes.store.schedule import Schedule
from fewframes_studio.jobs.watchdog import exit_on_timeout
from fewframes_studio.labelstudio.extra_params import ConceptProjectSettings
from fewframes_studio.settings import ServerSettings

_PATIENCE_S = 2
"""Then no worker is free, and the command runs the round itself."""


def current_results(settings: ServerSettings, project_id: int) -> Results:
    database = open_database(settings.database_url.get_secret_value(), settings.data_dir)
    schedule, asked_at, memo = Schedule(database), time.time(), Memo()
    schedule.hint(project_id, urgent=True)
    while True:
        time.sleep(0.2)
        if time.time() > asked_at + _PATIENCE_S and project_id in schedule.due():
            from fewframes_studio.jobs.rounds import run_round

            with exit_on_timeout(settings, database):
                run_round(settings, database, project_id, memo)
        row = schedule.get(project_id)
        if row is None:
            raise InputError(f"project {project_id} is not connected: run `fewframes connect {project_id}` first")
        if row.mode not in ("", ConceptProjectSettings.mode):
            raise InputError(f"csv is for concepts, and project {project_id} has boxes: use coco, yolo, mot or cvat")
        results = Results(settings.project_folder(row.identity))
        if row.identity and results.summary.as_of >= asked_at:
            return results
        if not row.changed and row.lease_until < time.time() and (row.failures or row.due_at > time.time()):
            raise FewframesError(row.problems.get("round", f"project {project_id} has no indexed shots yet"))
