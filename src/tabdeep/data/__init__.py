"""Collecting transitions, and preparing them for an update."""
