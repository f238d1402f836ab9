"""Turns a finished trajectory into scores."""
