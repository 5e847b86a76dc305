"""Centres that minimise the mean squared distance from each point to its nearest one."""
