"""What admins are told about a project, on the dashboard and in the terminal. Light enough for the server."""
