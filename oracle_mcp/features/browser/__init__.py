"""Browser Mode's own commands, and what may go to a ChatGPT account's memory."""
