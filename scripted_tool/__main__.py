"""`python -m scripted_tool` is `scripted-tool`."""

from scripted_tool.cli import main

if __name__ == "__main__":
    main()
