"""Plots. Each kind makes one tidy frame, and from that frame alone a scene of simple marks.

``canvas`` draws a scene with matplotlib, which is imported only then. The R package draws the same
scene with base graphics and with ggplot2.
"""
