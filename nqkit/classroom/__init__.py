"""Copying and building notebooks, and checking a student's set-up."""
