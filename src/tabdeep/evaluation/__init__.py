"""Evaluating an agent, and computing a task's optimal return."""
