"""``nqkit grade``: from a folder of notebooks to points and feedback."""
