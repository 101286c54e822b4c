"""Episodes as the environments of other programs. Each module needs the extra of its name."""
