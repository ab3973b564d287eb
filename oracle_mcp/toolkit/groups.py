"""What `--help` says of a group of commands that is not a command itself."""

GROUP_SUMMARIES = {
    "approval": "Requests that wait for a person's decision, and submitted tasks.",
    "audit": "The record of what was changed and what was refused.",
    "chat": "Read a conversation.",
    "config": "Show, change and trust settings.",
    "context": "Find and outline the files that a task needs.",
    "control": "See the project and decide: in the terminal, in a browser, or as JSON.",
    "db": "Back up the database, restore it, or move it to PostgreSQL.",
    "docs": "The project's reference documents, which `ask --include-docs` draws on.",
    "identity": "Who you are, how Oracle speaks, and what it may do here.",
    "memory": "Remember things between sessions, and learn when their code moves.",
    "msg": "Mail between the agents of a project.",
    "oracle": "Profiles: a skill and a model under one name.",
    "preset": "Named sets of models for `send`.",
    "reserve": "Say which files an agent means to edit, and see who else does.",
    "skill": "Skills: standing instructions for a kind of question.",
    "swarm": "Four roles that share a task and vote on how to do it.",
    "task": "Work that one agent assigns, another does and the first reviews.",
    "wiki": "Memory as linked Markdown pages.",
}
