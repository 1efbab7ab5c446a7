"""The pages for admins, under /dashboard."""
