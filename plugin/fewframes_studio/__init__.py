"""Everything that faces people: Label Studio, the server, jobs and commands."""
