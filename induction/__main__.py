"""`python -m induction` is `induction`."""

from induction.cli import main

if __name__ == "__main__":
    main()
