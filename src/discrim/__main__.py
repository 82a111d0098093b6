"""`python -m discrim` is the `discrim` command."""

from discrim.cli.main import main

if __name__ == "__main__":
    main()
