"""Commands for the formats that APIs return."""
