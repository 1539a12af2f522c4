"""What `replay` sends for faults and for healthy logs, beside other detectors."""
