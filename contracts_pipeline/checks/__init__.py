"""What a contract promises, what to measure for it, and how the numbers are judged. No I/O, no clock."""
