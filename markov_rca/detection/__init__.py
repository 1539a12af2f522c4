"""Anomalies in counts (`evaluation`) and in conversions (`cusum`), and how late events come. No I/O."""
