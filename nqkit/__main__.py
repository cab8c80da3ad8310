"""``python -m nqkit`` is the ``nqkit`` command."""

from nqkit.cli import main

if __name__ == "__main__":
    main(prog_name="nqkit")
