"""What a running shell holds: variables, options and descriptors."""
