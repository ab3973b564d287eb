"""Commands that run at crontab times."""
