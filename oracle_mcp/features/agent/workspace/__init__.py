"""All that the agent can do to a workspace, the boundaries around that, and the way back."""

from oracle_mcp.features.agent.workspace.actions import Action, Outcome, ToolSpec
from oracle_mcp.features.agent.workspace.journal import FileChange, Journal
from oracle_mcp.features.agent.workspace.toolbox import Workspace
from oracle_mcp.features.agent.workspace.undoing import Undone

__all__ = ["Action", "FileChange", "Journal", "Outcome", "ToolSpec", "Undone", "Workspace"]
