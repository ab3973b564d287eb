"""How much harm an action could do, and whether a person is asked first."""

from oracle_mcp.features.governance.risk.judging import Judgement, judge
from oracle_mcp.features.governance.risk.levels import ApprovalMode, Risk, needs_approval, tool_risk

__all__ = ["ApprovalMode", "Judgement", "Risk", "judge", "needs_approval", "tool_risk"]
