"""Run by Alembic, on the connection that `open_database` hands it."""

from alembic import context

from fewframes.store.tables import Base

context.configure(context.config.attributes["connection"], target_metadata=Base.metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
