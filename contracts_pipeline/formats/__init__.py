"""Reports and problems as text for other programs. No I/O."""
